#include "compiler/ir/type.h"

#include <fmt/core.h>

#include "support/arithmetic.h"

namespace ptolab {
namespace {

std::string dimension(int64_t size) { return size == kDynamic ? "?" : std::to_string(size); }

std::string shaped(std::string_view name, const Type& type) {
  std::string text;
  for (const int64_t size : type.shape) text += dimension(size) + "x";
  return fmt::format("!pto.{}<{}{}>", name, text, kElementNames[type.element]);
}

std::string tile_text(const Type& type) {
  const TileType& tile = type.tile;
  return fmt::format(
      "!pto.tile_buf<loc={}, dtype={}, rows={}, cols={}, v_row={}, v_col={}, blayout={}, slayout={}, "
      "fractal={}, pad={}{}>",
      kSpaceSpellings[tile.space], kElementNames[type.element], tile.rows, tile.cols,
      dimension(tile.valid_rows), dimension(tile.valid_cols), kOrderSpellings[tile.order],
      kOrderSpellings[tile.box_order], tile.fractal, static_cast<int>(tile.pad),
      tile.compact == 0 ? "" : fmt::format(", compact={}", tile.compact));
}

/// ptoas also takes packed scales in UB that keep the default fractal, although they fill none of its boxes.
bool has_scale_boxes(const Type& type) {
  const TileType& tile = type.tile;
  return tile.fractal == kScaleFractal ||
         (tile.space == Space::UB && tile.order == Order::RowMajor && tile.box_order == Order::RowMajor &&
          size_of(type.element) == 1 && tile.cols % 32 != 0);
}

/// A tile of scales may end inside a box.
int stored_rows(const Type& type) {
  const TileType& tile = type.tile;
  if (!has_scale_boxes(type) || tile.box_order == Order::Unboxed || tile.rows == 1) return tile.rows;
  return static_cast<int>(round_up(tile.rows, tile.box_order == Order::RowMajor ? 16 : 2));
}

int leading_of(const Type& type, bool column_major) {
  return (column_major ? stored_rows(type) : type.tile.cols) + (type.tile.compact == 2 ? 1 : 0);
}

}  // namespace

int64_t Type::tile_bytes() const {
  const bool column_major = tile.order == Order::ColumnMajor;
  return int64_t{leading_of(*this, column_major)} * (column_major ? tile.cols : stored_rows(*this)) *
         size_of(element);
}

TileRef Type::storage(Arch arch) const {
  TileRef ref{.rows = tile.rows, .cols = tile.cols, .space = tile.space, .element = element};
  ref.layout.column_major = tile.order == Order::ColumnMajor;
  if (tile.box_order != Order::Unboxed) {
    if (tile.space == Space::L0A && tile.compact != 2) ref.layout.column_major = arch == Arch::A5;
    const int other_side = tile.fractal == 1024     ? kBoxSide
                           : has_scale_boxes(*this) ? 2
                                                    : tile.fractal / kBoxSide / size_of(element);
    const bool by_column = tile.box_order == Order::ColumnMajor;
    ref.layout.box_column_major = by_column;
    ref.layout.box_rows = static_cast<int16_t>(by_column ? other_side : kBoxSide);
    ref.layout.box_cols = static_cast<int16_t>(by_column ? kBoxSide : other_side);
    // A tile with fewer rows than a box, such as a gemv operand, is one row of short boxes.
    if (tile.rows == 1) ref.layout.box_rows = 1;
  }
  ref.leading = leading_of(*this, ref.layout.column_major);
  return ref;
}

std::string to_string(const Type& type) {
  switch (type.kind) {
    case TypeKind::Scalar: break;
    case TypeKind::Fifo: return "!pto.pipe";
    case TypeKind::Pointer:
      if (!type.points_into) return shaped("ptr", type);
      return fmt::format("!pto.ptr<{}, {}>", kElementNames[type.element], kSpaceSpellings[*type.points_into]);
    case TypeKind::View: return shaped("tensor_view", type);
    case TypeKind::Window: return shaped("partition_tensor_view", type);
    case TypeKind::Array: return shaped("local_array", type);
    case TypeKind::Tile: return tile_text(type);
    case TypeKind::MultiTile:
      return fmt::format("!pto.multi_tile_buf<{}, count={}>", tile_text(type), type.shape[0]);
  }
  return std::string(type.is_list_counts() ? "vector<4xi16>" : kElementNames[type.element]);
}

}  // namespace ptolab
