// MLIR's memrefs. One in GM is read as a partition view, and one on chip as a tile.
#include <algorithm>

#include "compiler/text/body_parser.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// A memref has no layout of boxes, so the tile gets the one that its memory has for products.
void choose_layout(Type& type) {
  TileType& tile = type.tile;
  if (tile.space == Space::UB || tile.space > Space::L0C || tile.rows == 1) return;
  tile.order = tile.space == Space::L1 || tile.space == Space::L0C ? Order::ColumnMajor : Order::RowMajor;
  tile.box_order = tile.space == Space::L0B ? Order::ColumnMajor : Order::RowMajor;
  if (tile.space == Space::L0C) tile.fractal = 1024;
}

}  // namespace

Type tile_for_memref(const Type& memref, Space space, Location where) {
  constexpr int64_t kMostSide = 1 << 20;
  int64_t rows = 1;
  for (size_t d = 0; d < memref.shape.size(); ++d) {
    const int64_t size = memref.shape[d];
    if (size < 1 || size > kMostSide || rows > kMostSide || memref.element == Element::Index)
      fail_at(where, "a memref on chip needs fixed sizes, 1 to {} rows and columns, and no index", kMostSide);
    if (d + 1 < memref.shape.size()) rows *= size;
  }
  const int height = static_cast<int>(rows);
  const int width = static_cast<int>(memref.shape.back());
  Type type{TypeKind::Tile, memref.element, {space, height, width, height, width}};
  choose_layout(type);
  // One row has no stride, so it can be padded to whole blocks.
  if (rows == 1) type.tile.cols = static_cast<int>(round_up(width, 32 / size_of(type.element)));
  return type;
}

bool BodyParser::skip_deallocation() {
  if (!in_.accept("memref.dealloc")) return false;
  const Value tile = operand();
  in_.expect(":");
  annotation(tile);
  in_.skip_location();
  return true;
}

void BodyParser::retype_slot_buffers() {
  walk(function_.body, [&](const Op& op) {
    const bool takes_slots =
        op.info->name == "pto.initialize_l2g2l_pipe" || op.code() == OpCode::InitializeFifo;
    if (!takes_slots || std::ranges::count(memref_arguments_, op.operands[0]) == 0) return;
    Type& type = function_.values[op.operands[0]].type;
    if (type.kind == TypeKind::Window) type = {TypeKind::Pointer, type.element};
  });
}

}  // namespace ptolab
