#include "compiler/ir/scratch.h"

#include "support/arithmetic.h"

namespace ptolab {
namespace {

constexpr int64_t kBlockBytes = 32;
constexpr int64_t kRepeatBytes = 256;
constexpr int64_t kMostRepeats = 255;

// TTrans.hpp: whole boxes are turned into the scratch. Other results are copied one element at a time.
ScratchUse of_transpose(const TileRef& source, const TileRef& destination) {
  const int64_t size = size_of(source.element);
  const int64_t box_rows = size == 1 ? 32 : 16;
  if (destination.leading % box_rows != 0) return {};
  return {round_up(source.cols * size, kBlockBytes) * round_up(source.rows, box_rows)};
}

/// TRowReduceOps.hpp has code of its own for four shapes, which reduces each block first.
bool reduces_by_blocks(const Type& source, const Type& destination, int leading) {
  const TileType& tile = source.tile;
  return source.element == Element::F32 && tile.valid_rows == tile.rows && tile.valid_cols == tile.cols &&
         leading == tile.cols && tile.rows * tile.cols == 8192 && tile.rows >= 8 && tile.rows <= 64 &&
         destination.tile.order == Order::ColumnMajor && destination.tile.valid_cols == 1;
}

ScratchUse of_row_reduction(const Op& op, const Function& function, const TileRef& source) {
  const Formula formula = op.info->tile.formula;
  if (!is_float(source.element) || formula == Formula::Mul) return {kBlockBytes};
  const TileOperands operands = operands_of(op, function);
  const int64_t size = size_of(source.element);
  const int64_t row_bytes = source.cols * size;
  if (reduces_by_blocks(function.type_of(operands.sources[0]), function.type_of(operands.destination),
                        source.leading))
    return {source.rows * row_bytes / kBlockBytes * size};
  if (row_bytes <= kRepeatBytes) return {};
  const int64_t pairs = row_bytes / (2 * kRepeatBytes);
  const int64_t bytes = kRepeatBytes * (formula == Formula::Add ? std::max<int64_t>(pairs, 1) : 1);
  if (source.rows == 1 && pairs > 0) return {bytes};
  // The scratch's columns are counted in the source's elements.
  const int64_t own_size =
      operands.scratch == kNoValue ? size : size_of(function.type_of(operands.scratch).element);
  return {bytes / size * std::max(size, own_size), source.rows};
}

// TCvt.hpp: these wrap by way of i32. Whole repeats go row by row, and the ends of the rows together.
ScratchUse of_conversion(const TileRef& source, const TileRef& destination) {
  using enum Element;
  constexpr int64_t kLanes = kRepeatBytes / 4;
  const int64_t cols = destination.cols;
  const int64_t first_lanes = std::min(cols, kLanes);
  if (source.element == F16 && destination.element == I16) return {round_up(4 * first_lanes, kBlockBytes)};
  if (source.element == F16 && destination.element == I8)
    return {kRepeatBytes / 2 + round_up(2 * first_lanes, kBlockBytes)};
  if (source.element != F32 || destination.element != I16) return {};
  const int64_t ends = (std::min<int64_t>(destination.rows, kMostRepeats) - 1) * 4 * source.leading +
                       round_up(cols % kLanes * 4, kBlockBytes);
  return {std::max(std::min(cols / kLanes, kMostRepeats) * kRepeatBytes, cols % kLanes == 0 ? 0 : ends)};
}

}  // namespace

bool ScratchUse::fits(const TileRef& scratch) const {
  if (rows == 0) return bytes <= scratch.region().run;
  return rows <= scratch.rows && bytes <= int64_t{scratch.cols} * size_of(scratch.element);
}

ScratchUse scratch_use(const Op& op, const Function& function, Arch arch, const TileRef& source,
                       const TileRef& destination) {
  if (arch != Arch::A2A3) return {};
  const int64_t size = size_of(destination.element);
  switch (op.info->tile.form) {
    case Form::Transpose: return of_transpose(source, destination);
    case Form::RowReduce: return of_row_reduction(op, function, source);
    case Form::Convert: return saturates(op) ? ScratchUse{} : of_conversion(source, destination);
    case Form::ColReduce:
      if (!op.attributes.flag("isBinary") || source.rows < 2) return {};
      return {source.cols * size, source.rows / 2};
    case Form::RowBroadcast:
      // A column is spread to one block for each row, eight rows at a time.
      if (function.type_of(op.operands[1]).tile.order != Order::ColumnMajor) return {};
      return {std::min<int64_t>(round_up(destination.rows, 8), 256) * kBlockBytes};
    case Form::Gather:
      // The offsets of 32-bit elements are computed in the result itself.
      return {size == 4 ? 0 : 4 * (int64_t{destination.rows - 1} * destination.leading + destination.cols)};
    case Form::Iota: return {size == 4 ? 768 : 1792};
    default: return {kBlockBytes};
  }
}

std::string describe_short_scratch(const Op& op, const Function& function, const ScratchUse& use) {
  const auto& [name, type] = function.values[operands_of(op, function).scratch];
  return fmt::format("on A2/A3 {} overwrites {}{} bytes of scratch, but %{} has {} row(s) of {} bytes",
                     op.info->name, use.rows > 0 ? fmt::format("{} row(s) of ", use.rows) : "", use.bytes,
                     name, type.tile.rows, type.tile.cols * size_of(type.element));
}

}  // namespace ptolab
