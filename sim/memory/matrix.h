// Dense copies of tiles, which is what the value functions work on.
#pragma once

#include <span>
#include <vector>

#include "models/operand.h"

namespace ptolab {

template <class T>
struct Matrix {
  int64_t rows = 0;
  int64_t cols = 0;
  std::vector<T> values;

  Matrix(int64_t height, int64_t width) : rows(height), cols(width), values(height * width) {}
  T& operator()(int64_t i, int64_t j) { return values[i * cols + j]; }
  const T& operator()(int64_t i, int64_t j) const { return values[i * cols + j]; }
};

/// Between elements in memory and the type computed in: float for the float types, rounding to nearest
/// even, and int64_t for the integer types, wrapping.
void decode_all(Element element, const char* from, std::span<float> into);
void decode_all(Element element, const char* from, std::span<int64_t> into);
void encode_all(Element element, std::span<const float> from, char* into);
void encode_all(Element element, std::span<const int64_t> from, char* into);

/// Copies a tile's touched elements out of, or into, the memory that starts at `space`. `dense` is row-major.
void gather_tile(const char* space, const TileRef& tile, char* dense);
void scatter_tile(char* space, const TileRef& tile, const char* dense);

/// Whether neighbours in a column are neighbours in memory.
inline bool runs_down_columns(const TileRef& tile) {
  return tile.layout.boxed() ? tile.layout.box_column_major : tile.layout.column_major;
}

/// product += a x b, where `b_transposed` holds the columns of b as rows.
void multiply_accumulate(const Matrix<float>& a, const Matrix<float>& b_transposed, Matrix<float>& product);
void multiply_accumulate(const Matrix<int64_t>& a, const Matrix<int64_t>& b_transposed,
                         Matrix<int64_t>& product);

}  // namespace ptolab
