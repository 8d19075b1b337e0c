// Reductions of each row or each column.
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Arithmetic;

/// TRowReduceOps.hpp has code of its own for four shapes, which reduces each block first.
bool reduces_by_blocks(const TileOp& op, int leading) {
  const TileType& tile = op["a"].tile();
  return op["a"].element() == Element::F32 && tile.valid_rows == tile.rows && tile.valid_cols == tile.cols &&
         leading == tile.cols && tile.rows * tile.cols == 8192 && tile.rows >= 8 && tile.rows <= 64 &&
         op["d"].tile().order == Order::ColumnMajor && op["d"].tile().valid_cols == 1;
}

bool finishes_on_s(const TileOp& op) { return !is_float(op["d"].element()) || op.def->arithmetic == Mul; }

ScratchUse row_scratch(const TileOp& op, const TileRef& source, const TileRef&) {
  if (finishes_on_s(op)) return {kBlockBytes};
  const int64_t size = size_of(source.element);
  const int64_t row_bytes = source.cols * size;
  if (reduces_by_blocks(op, source.leading)) return {source.rows * row_bytes / kBlockBytes * size};
  if (row_bytes <= kRepeatBytes) return {};
  const int64_t pairs = row_bytes / (2 * kRepeatBytes);
  const int64_t bytes = kRepeatBytes * (op.def->arithmetic == Add ? std::max<int64_t>(pairs, 1) : 1);
  if (source.rows == 1 && pairs > 0) return {bytes};
  // The scratch's columns are counted in the source's elements.
  const int64_t own_size = op.scratch() == nullptr ? size : size_of(op.scratch()->element());
  return {bytes / size * std::max(size, own_size), source.rows};
}

OpDef of_rows(std::string_view name, std::string_view cpp, Arithmetic arithmetic) {
  return {.name = name,
          .cpp = cpp,
          .operands = {reads("a"), kScratch, writes("d")},
          .verify = same_elements,
          .touch = [](TileOp& op) { op["d"].touched = {op["a"].touched.rows, kOne}; },
          .cost = CostClass::RowReduce,
          .arithmetic = arithmetic,
          .a2a3 = {.elements = without_bf16(kNumbers),
                   .scratch = row_scratch,
                   .flags = [](const TileOp& op) { return flags_if(finishes_on_s(op)); }},
          .default_scratch =
              [](const TileOp& op, const TileType&, ScratchUse) {
                return std::optional(plain_tile(op["a"].element(), op["a"].tile().rows, op["a"].tile().cols));
              }};
}

OpDef of_columns(std::string_view name, std::string_view cpp, Arithmetic arithmetic) {
  return {.name = name,
          .cpp = cpp,
          .operands = {reads("a", InPlace::Tolerated), writes("d")},
          .verify = same_elements,
          .touch = [](TileOp& op) { op["d"].touched = {kOne, op["a"].touched.cols}; },
          .cost = CostClass::ColReduce,
          .arithmetic = arithmetic,
          .a2a3 = {.elements = without_bf16(kNumbers)}};
}

/// With scratch, it can add the rows in pairs.
OpDef column_sum() {
  OpDef def = of_columns("pto.tcolsum", "TCOLSUM", Add);
  def.operands.insert(def.operands.begin() + 1, kScratch);
  def.attributes = {inside_ins(flag("isBinary"))};
  def.a2a3.scratch = [](const TileOp& op, const TileRef& a, const TileRef&) {
    if (!op.op->attributes.flag("isBinary") || a.rows < 2) return ScratchUse{};
    return ScratchUse{int64_t{a.cols} * size_of(a.element), a.rows / 2};
  };
  def.modes = [](const TileOp& op) -> std::vector<std::string> {
    if (op.scratch() == nullptr) return {};
    return {op.op->attributes.flag("isBinary") ? "true" : "false"};
  };
  return def;
}

}  // namespace

Family reducing_ops() {
  return {
      of_rows("pto.trowsum", "TROWSUM", Add),
      of_rows("pto.trowmax", "TROWMAX", Max),
      of_rows("pto.trowmin", "TROWMIN", Max),
      of_rows("pto.trowprod", "TROWPROD", Mul),
      column_sum(),
      of_columns("pto.tcolmax", "TCOLMAX", Max),
      of_columns("pto.tcolmin", "TCOLMIN", Max),
      of_columns("pto.tcolprod", "TCOLPROD", Mul),
  };
}

}  // namespace ptolab::ops
