// The layouts in which the cube core wants its tiles.
#pragma once

#include "compiler/tiling/task_builder.h"
#include "compiler/tiling/tiler.h"

namespace ptolab::graphs {

/// A tile in boxes. `order` is that of the boxes, and `box_order` that within one.
constexpr TileType boxed(Space space, Order order, Order box_order) {
  return {
      .space = space, .order = order, .box_order = box_order, .fractal = space == Space::L0C ? 1024 : 512};
}
inline constexpr TileType kPanel = boxed(Space::L1, Order::ColumnMajor, Order::RowMajor);
inline constexpr TileType kTransposedPanel = boxed(Space::L1, Order::RowMajor, Order::ColumnMajor);
inline constexpr TileType kLeft = boxed(Space::L0A, Order::RowMajor, Order::RowMajor);
inline constexpr TileType kRight = boxed(Space::L0B, Order::RowMajor, Order::ColumnMajor);
inline constexpr TileType kSum = boxed(Space::L0C, Order::ColumnMajor, Order::RowMajor);

/// In L0 a tile that is not full must be packed to its valid shape, which is how the cube reads it.
inline Operand cube_tile(TaskBuilder& out, std::string hint, TileType layout, Element element,
                         std::array<int64_t, 2> size, const std::array<Index, 2>& valid) {
  if (layout.space != Space::L1 && !(valid[0].is(size[0]) && valid[1].is(size[1]))) layout.compact = 1;
  return out.tile(std::move(hint), element, layout, size[0], size[1], valid[0], valid[1]);
}

}  // namespace ptolab::graphs
