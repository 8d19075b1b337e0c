// Where the operands of one executed instruction lie, on chip and in global memory (GM).
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "models/hardware.h"

namespace ptolab {

/// `count` runs of `run` bytes, `pitch` bytes apart, from `begin`. Contiguous bytes have a count of 1.
struct Region {
  int64_t begin = 0;
  int64_t run = 0;
  int64_t pitch = 0;
  int64_t count = 1;

  static Region strided(int64_t begin, int64_t run, int64_t pitch, int64_t count) {
    if (run <= 0 || count <= 0) return {begin, 0, 0, 1};
    if (pitch < 0) return strided(begin + pitch * (count - 1), run, -pitch, count);
    if (count == 1 || pitch <= run) return {begin, run + pitch * (count - 1), 0, 1};
    return {begin, run, pitch, count};
  }
  bool empty() const { return run == 0; }
  int64_t end() const { return begin + pitch * (count - 1) + run; }
  int64_t bytes() const { return run * count; }
  bool operator==(const Region&) const = default;
};

/// The order of a tile's elements: boxes in row- or column-major order, and elements likewise inside a
/// box. Box sides are powers of two, and an unboxed tile has boxes of one element.
struct TileLayout {
  bool column_major = false;
  bool box_column_major = false;
  int16_t box_rows = 1;
  int16_t box_cols = 1;

  bool boxed() const { return box_rows * box_cols > 1; }
  bool operator==(const TileLayout&) const = default;
};

/// The `rows` x `cols` elements that an instruction touches, at (`row`, `col`) of a tile's storage.
struct TileRef {
  int64_t address = 0;  ///< Of the storage's first byte.
  int32_t leading = 0;  ///< The storage's columns if it is row-major, its rows if column-major.
  int32_t row = 0;
  int32_t col = 0;
  int32_t rows = 0;
  int32_t cols = 0;
  TileLayout layout;
  Space space = Space::UB;
  Element element = Element::F32;

  bool empty() const { return rows <= 0 || cols <= 0; }
  /// The address of element (i, j) of the touched rectangle.
  int64_t address_of(int64_t i, int64_t j) const;
  /// The touched bytes; whole boxes if the tile is boxed.
  Region region() const;
  bool operator==(const TileRef&) const = default;
};

/// The `rows` x `cols` elements that an instruction touches in one of the kernel's GM arguments.
struct GlobalRef {
  struct Dimension {
    int64_t size = 1;
    int64_t stride = 0;  ///< In bytes.
  };

  int32_t buffer = 0;  ///< The argument's position. Different buffers never overlap.
  Element element = Element::F32;
  int64_t offset = 0;  ///< In bytes, from the start of the buffer.
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t col_stride = 0;  ///< In bytes.
  /// The dimensions that fold into rows, innermost first. Nearly always there is one.
  std::array<Dimension, 4> row_dimensions;
  int32_t row_rank = 1;

  int64_t bytes() const { return rows * cols * size_of(element); }
  int64_t row_offset(int64_t row) const;

  /// Calls `visit(Region)` for pieces that together are the touched bytes; once for a plain matrix.
  template <class Visit>
  void for_each_region(Visit&& visit) const {
    if (cols <= 0) return;
    const int64_t size = size_of(element);
    const auto [inner_rows, row_stride] = row_dimensions[0];
    const int64_t slab = row_rank == 1 ? rows : inner_rows;
    for (int64_t first = 0; first < rows; first += slab) {
      const int64_t begin = first == 0 ? offset : row_offset(first);
      const int64_t height = std::min(slab, rows - first);
      if (col_stride == size || cols == 1) {
        visit(Region::strided(begin, cols * size, row_stride, height));
      } else if (row_stride == size || height == 1) {
        visit(Region::strided(begin, height * size, col_stride, cols));
      } else {
        for (int64_t i = 0; i < height; ++i)
          visit(Region::strided(begin + i * row_stride, size, col_stride, cols));
      }
    }
  }
};

inline int64_t TileRef::address_of(int64_t i, int64_t j) const {
  i += row;
  j += col;
  const int64_t height = layout.box_rows;
  const int64_t width = layout.box_cols;
  if (!layout.boxed())
    return address + (layout.column_major ? j * leading + i : i * leading + j) * size_of(element);
  const int64_t down = i & (height - 1);
  const int64_t right = j & (width - 1);
  const int64_t inside = layout.box_column_major ? right * height + down : down * width + right;
  const int64_t box = layout.column_major ? (j - right) * leading + (i - down) * width
                                          : (i - down) * leading + (j - right) * height;
  return address + (box + inside) * size_of(element);
}

inline Region TileRef::region() const {
  if (empty()) return {address};
  // A band is one row of boxes if the tile is row-major, and one column otherwise.
  const bool by_column = layout.column_major;
  const int64_t thickness = by_column ? layout.box_cols : layout.box_rows;
  const int64_t length = by_column ? layout.box_rows : layout.box_cols;
  const int64_t across = by_column ? col : row;
  const int64_t along = by_column ? row : col;
  const int64_t first_band = across & -thickness;
  const int64_t end_band = (across + (by_column ? cols : rows) + thickness - 1) & -thickness;
  const int64_t first = along & -length;
  const int64_t end = std::min<int64_t>((along + (by_column ? rows : cols) + length - 1) & -length,
                                        std::max<int64_t>(leading, along + (by_column ? rows : cols)));
  const int64_t size = size_of(element);
  return Region::strided(address + (first_band * leading + first * thickness) * size,
                         (end - first) * thickness * size, leading * thickness * size,
                         (end_band - first_band) >> __builtin_ctzll(thickness));
}

/// The same elements with rows and columns exchanged.
inline TileRef transposed(TileRef tile) {
  std::swap(tile.row, tile.col);
  std::swap(tile.rows, tile.cols);
  std::swap(tile.layout.box_rows, tile.layout.box_cols);
  tile.layout.column_major = !tile.layout.column_major;
  tile.layout.box_column_major = tile.layout.boxed() && !tile.layout.box_column_major;
  return tile;
}

inline int64_t GlobalRef::row_offset(int64_t row) const {
  int64_t at = offset;
  for (int d = 0; d + 1 < row_rank; ++d) {
    at += row % row_dimensions[d].size * row_dimensions[d].stride;
    row /= row_dimensions[d].size;
  }
  return at + row * row_dimensions[row_rank - 1].stride;
}

}  // namespace ptolab
