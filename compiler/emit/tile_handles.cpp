// Declares tiles and says where they lie: by address, or in auto mode as aliases of each other.
#include <algorithm>

#include "compiler/emit/program_writer.h"
#include "compiler/ir/loops.h"

namespace ptolab {
namespace {

constexpr EnumNames<Space, kSpaceCount> kTileTypes{
    {{"Vec", "Mat", "Left", "Right", "Acc", "Bias", "Scaling", "ScaleLeft", "ScaleRight"}}};
constexpr int kBlockBytes = 32;

/// `bytes` as rows of one block or one box's width, so that a row number can stand for an offset.
Type flat_tile(const Type& like, Element element, int64_t bytes) {
  const int rows = static_cast<int>(bytes / kBlockBytes);
  const int cols = kBlockBytes / size_of(element);
  return {TypeKind::Tile,
          element,
          {like.tile.space, rows, cols, rows, cols, Order::RowMajor,
           is_boxed(like) ? Order::RowMajor : Order::Unboxed}};
}

Shape<Term> capacity_of(const Type& type) { return {type.tile.rows, type.tile.cols}; }

}  // namespace

const std::string& ProgramWriter::tile_type(const Type& type, std::string_view element) {
  constexpr EnumNames<Order, 3> kOrders{{{"RowMajor", "ColMajor", "NoneBox"}}};
  constexpr EnumNames<Pad, 4> kPads{{{"Null", "Zero", "Max", "Min"}}};
  constexpr std::array<std::string_view, 3> kCompactModes{"Null", "Normal", "RowPlusOne"};
  const TileType& tile = type.tile;
  const Order order = type.storage(kernel_.arch).layout.column_major ? Order::ColumnMajor : Order::RowMajor;
  std::vector<std::string> rest{fmt::format("BLayout::{}", kOrders[order]),
                                std::to_string(tile.valid_rows),
                                std::to_string(tile.valid_cols),
                                fmt::format("SLayout::{}", kOrders[tile.box_order]),
                                std::to_string(tile.fractal),
                                fmt::format("PadValue::{}", kPads[tile.pad]),
                                fmt::format("CompactMode::{}", kCompactModes.at(tile.compact))};
  const std::array<bool, 7> is_default{
      order == Order::RowMajor, tile.valid_rows == tile.rows,       tile.valid_cols == tile.cols,
      !is_boxed(type),          tile.fractal == TileType{}.fractal, tile.pad == Pad::None,
      tile.compact == 0};
  while (!rest.empty() && is_default.at(rest.size() - 1)) rest.pop_back();
  return type_alias(
      fmt::format("{}_{}x{}_{}", kTileTypes[tile.space], tile.rows, tile.cols, kElementNames[type.element]),
      fmt::format("Tile<TileType::{}, {}, {}, {}{}{}>", kTileTypes[tile.space],
                  element.empty() ? cpp_type(type.element) : element, tile.rows, tile.cols,
                  rest.empty() ? "" : ", ", comma_list(rest)));
}

ProgramWriter::Tile ProgramWriter::declare(std::string_view hint, Type type, const Shape<Term>& valid,
                                           std::string_view element) {
  TileType& tile = type.tile;
  // The library has no static size of 0.
  if (tile.valid_rows == 0 || tile.valid_cols == 0) tile.valid_rows = tile.valid_cols = kDynamic;
  std::vector<std::string> sizes;
  if (tile.valid_rows == kDynamic) sizes.push_back(valid.rows.text);
  if (tile.valid_cols == kDynamic) sizes.push_back(valid.cols.text);
  Tile made{names_.fresh(hint), std::move(type), valid};
  // With `=`, a size such as int64_t(n) cannot be read as the parameter of a function.
  const std::string& type_name = tile_type(made.type, element);
  const std::string list = comma_list(sizes);
  if (list.starts_with("int64_t("))
    code_.line("auto {} = {}({});", made.name, type_name, list);
  else
    code_.line("{} {}{};", type_name, made.name, sizes.empty() ? "" : "(" + list + ")");
  return made;
}

Shape<Term> ProgramWriter::valid_shape(const Type& type, Value rows, Value cols) const {
  const auto side = [&](Value given, int stated, int capacity) {
    return given != kNoValue ? wide(given) : Term(stated == kDynamic ? capacity : stated);
  };
  return {side(rows, type.tile.valid_rows, type.tile.rows), side(cols, type.tile.valid_cols, type.tile.cols)};
}

ProgramWriter::Tile& ProgramWriter::declare_result(const Op& op, Value rows, Value cols) {
  const auto& [name, type] = function_.values[op.results[0]];
  if (is_pair(type.element) && type.storage(kernel_.arch).leading % kBlockBytes != 0 && !is_boxed(type))
    fail_at(op.location, "C++ needs the rows of %{} to be whole blocks of {} pairs", name, kBlockBytes);
  return tiles_[op.results[0]] = declare(name, type, valid_shape(type, rows, cols));
}

void ProgramWriter::assign(Tile& tile, const Term& address) {
  code_.line("TASSIGN({}, {});", tile.name, address.text);
  tile.address = address;
}

void ProgramWriter::bind_to_start_of(Tile& tile, const Tile& other) {
  if (other.address) return assign(tile, *other.address);
  if (tile.type.tile_bytes() == other.type.tile_bytes() || tile.type.element != other.type.element)
    code_.line("TRESHAPE({}, {});", tile.name, other.name);
  else
    code_.line("TSUBVIEW({}, {}, 0, 0);", tile.name, other.name);
}

ProgramWriter::Tile ProgramWriter::with_valid(const Tile& tile, const Shape<Term>& valid) {
  if (tile.valid == valid) return tile;
  Type type = tile.type;
  type.tile.valid_rows = type.tile.valid_cols = kDynamic;
  Tile part = declare(tile.name + "_part", type, valid);
  bind_to_start_of(part, tile);
  return part;
}

void ProgramWriter::forget_changes_in(const Op& op) {
  for (const Block& region : op.regions) {
    walk(region, [&](const Op& inner) {
      if (inner.code() != OpCode::SetValidShape || !tiles_.contains(inner.operands[0])) return;
      Tile& tile = tiles_.at(inner.operands[0]);
      tile.valid = {fmt::format("int64_t({}.GetValidRow())", tile.name),
                    fmt::format("int64_t({}.GetValidCol())", tile.name)};
    });
  }
}

void ProgramWriter::write_handle(const Op& op) {
  const auto operand = [&](int i) -> Tile& { return tiles_.at(op.operands[i]); };
  switch (op.code()) {
    case OpCode::AllocTile:
      declare_result(op, op.operands[1], op.operands[2]);
      write_allocation(op, op.results[0], 0);
      break;
    case OpCode::AllocMultiTile: break;
    case OpCode::Slot: {
      const Op& slots = *timeline_.allocations.at(op.operands[0]).op;
      declare_result(op, slots.operands[1], slots.operands[2]);
      write_allocation(op, op.operands[0], wide(op.operands[1]) * type_of(op.operands[0]).tile_bytes());
      break;
    }
    case OpCode::DeclareTile: declare_result(op, kNoValue, kNoValue); break;
    case OpCode::Assign:
      if (automatic_)
        fail_at(op.location, "auto mode has no addresses, so add --auto to disregard pto.tassign");
      code_.line("TASSIGN({}, {});", operand(0).name, term(op.operands[1]).text);
      tiles_[op.results[0]] =
          declare(function_.values[op.results[0]].name, operand(0).type, operand(0).valid);
      assign(tiles_[op.results[0]], wide(op.operands[1]));
      break;
    case OpCode::Subview: write_subview(op); break;
    case OpCode::Reinterpret: bind_to_start_of(declare_result(op, kNoValue, kNoValue), operand(0)); break;
    case OpCode::SetValidShape:
      operand(0).valid = {wide(op.operands[1]), wide(op.operands[2])};
      code_.line("{}.SetValidShape({}, {});", operand(0).name, term(op.operands[1]).text,
                 term(op.operands[2]).text);
      break;
    case OpCode::GetValidShape:
      if (op.info->name != "pto.tile_valid_cols") define(op.results[0], operand(0).valid.rows.text);
      if (op.info->name != "pto.tile_valid_rows") define(op.results.back(), operand(0).valid.cols.text);
      return;
    default: throw InternalError(fmt::format("{} reached the C++ emitter", op.info->name));
  }
  if (op.results.empty() || !tiles_.contains(op.results[0])) return;
  if (rebound_.contains(op.results[0])) tiles_.at(op.results[0]).address.reset();
}

void ProgramWriter::write_allocation(const Op& op, Value allocation, const Term& offset) {
  Tile& tile = tiles_.at(op.results[0]);
  const Term address = wide(timeline_.allocations.at(allocation).op->operands[0]) + offset;
  if (!automatic_) return assign(tile, address);
  const auto buffer = buffers_.of_allocation.find(allocation);
  if (buffer != buffers_.of_allocation.end() && storage_.contains(buffer->second))
    bind_to_storage(tile, storage_.at(buffer->second), address + -buffers_.list[buffer->second].base,
                    op.location);
}

void ProgramWriter::write_subview(const Op& op) {
  const auto& [name, type] = function_.values[op.results[0]];
  tiles_[op.results[0]] =
      part_of(op, name, tiles_.at(op.operands[0]), type, {wide(op.operands[1]), wide(op.operands[2])},
              valid_shape(type, op.operands[3], op.operands[4]));
}

// The library takes a tile's strides from its type, so a part keeps its parent's leading dimension.
ProgramWriter::Tile ProgramWriter::part_of(const Op& op, std::string_view hint, const Tile& parent, Type type,
                                           const Shape<Term>& origin, const Shape<Term>& valid) {
  const TileRef storage = parent.type.storage(kernel_.arch);
  const bool by_column = storage.layout.column_major;
  TileType& tile = type.tile;
  tile.order = parent.type.tile.order;
  int& leading = by_column ? tile.rows : tile.cols;
  const bool one_line = (by_column ? tile.cols : tile.rows) == 1 && !is_boxed(type);
  if (!one_line || leading * size_of(type.element) % kBlockBytes != 0)
    leading = by_column ? parent.type.tile.rows : parent.type.tile.cols;
  if (!valid.rows.is(tile.valid_rows) || !valid.cols.is(tile.valid_cols))
    tile.valid_rows = tile.valid_cols = kDynamic;

  // Along the leading dimension, one step passes a whole line of a box.
  const int row_step = by_column ? storage.layout.box_cols : 1;
  const int col_step = by_column ? 1 : storage.layout.box_rows;
  const Term row = origin.rows * row_step;
  const Term col = origin.cols * col_step;
  Tile made = declare(hint, type, valid);
  if (parent.address) {
    const int64_t size = size_of(type.element);
    const int64_t line = storage.leading * size;
    assign(made, *parent.address + row * (by_column ? size : line) + col * (by_column ? line : size));
    return made;
  }
  Conditions offsets;
  offsets.require_at_most("the row", row, int64_t{storage.rows - 1} * row_step, UINT16_MAX);
  offsets.require_at_most("the column", col, int64_t{storage.cols - 1} * col_step, UINT16_MAX);
  write_guard(op, "take this part of a tile that has no fixed address", offsets);
  code_.line("TSUBVIEW({}, {}, {}, {});", made.name, parent.name, row.text, col.text);
  return made;
}

ProgramWriter::Tile ProgramWriter::supply_scratch(const TileOp& op, const Type& type) {
  Tile scratch = declare("scratch", type, capacity_of(type));
  if (automatic_) return scratch;
  if (op.uses_library_scratch() && type.tile_bytes() <= chip_.library_scratch_bytes) {
    assign(scratch, chip_.capacity[Space::UB] - chip_.library_scratch_bytes);
    return scratch;
  }
  std::vector<std::pair<int64_t, int64_t>> used;
  for (const auto& [value, allocation] : timeline_.allocations)
    if (allocation.space == Space::UB)
      used.emplace_back(allocation.address.low,
                        std::min(allocation.address.high, chip_.capacity[Space::UB]) + allocation.bytes);
  std::sort(used.begin(), used.end());
  int64_t address = 0;
  for (const auto& [begin, end] : used)
    if (begin < address + type.tile_bytes()) address = std::max(address, end);
  if (!rebound_.empty() ||
      address + type.tile_bytes() > chip_.capacity[Space::UB] - chip_.library_scratch_bytes)
    fail_at(
        op.op->location,
        "the library's {} needs a scratch tile, and no {} bytes of UB are known to be free for one; add it "
        "to ins(...)",
        op.def->cpp, type.tile_bytes());
  assign(scratch, address);
  return scratch;
}

// In auto mode every tile gets bytes of its own. Tiles that pass data to each other, or to a later
// iteration, through their addresses become aliases of one tile that outlives them all.
void ProgramWriter::declare_shared_storage() {
  std::set<Value> in_loops;
  walk(function_.body, [&](const Op& op) {
    if (is_loop(op))
      walk(op.regions[0], [&](const Op& inner) {
        if (inner.allocates()) in_loops.insert(inner.results[0]);
      });
  });
  for (int index = 0; index < static_cast<int>(buffers_.list.size()); ++index) {
    const Buffer& buffer = buffers_.list[index];
    const Value first = buffer.members[0];
    if (type_of(first).kind == TypeKind::Scalar) continue;
    const bool carried =
        std::any_of(buffers_.live_across.begin(), buffers_.live_across.end(), [&](const auto& loop) {
          return in_loops.contains(first) && loop.second.contains(index) &&
                 any_op(timeline_.scopes[loop.first].op->regions[0],
                        [&](const Op& op) { return op.allocates() && op.results[0] == first; });
        });
    if (buffer.members.size() == 1 && buffer.bytes == type_of(first).tile_bytes() && !carried) continue;

    Type type = type_of(first);
    type.kind = TypeKind::Tile;
    type.tile.valid_rows = type.tile.rows;
    type.tile.valid_cols = type.tile.cols;
    const auto all = [&](auto&& holds) {
      return std::all_of(buffer.members.begin(), buffer.members.end(), holds);
    };
    if (!all([&](Value member) { return type_of(member).tile_bytes() == buffer.bytes; }))
      type = flat_tile(type, type.element, buffer.bytes);
    storage_[index] = declare(function_.values[first].name + "_storage", type, capacity_of(type));
  }
}

void ProgramWriter::bind_to_storage(Tile& tile, const Tile& storage, const Term& offset, Location where) {
  if (is_boxed(tile.type) != is_boxed(storage.type))
    fail_at(where, "this tile shares data with one of another box layout, which auto mode cannot express");
  if (tile.type.tile_bytes() == storage.type.tile_bytes()) return bind_to_start_of(tile, storage);
  const Type flat = flat_tile(storage.type, storage.type.element, tile.type.tile_bytes());
  const Tile piece = declare(tile.name + "_bytes", flat, capacity_of(flat));
  code_.line("TSUBVIEW({}, {}, {}, 0);", piece.name, storage.name,
             offset.known ? std::to_string(*offset.known / kBlockBytes)
                          : fmt::format("({}) / {}", offset.text, kBlockBytes));
  bind_to_start_of(tile, piece);
}

}  // namespace ptolab
