#include "sim/memory/matrix.h"

#include <Eigen/Core>
#include <cstring>

#include "compiler/ir/number.h"
#include "sim/memory/product.h"

namespace ptolab {
namespace {

template <class Stored, class Computed>
void decode_as(const char* from, std::span<Computed> into) {
  for (size_t i = 0; i < into.size(); ++i) {
    Stored stored;
    std::memcpy(static_cast<void*>(&stored), from + i * sizeof(Stored), sizeof(Stored));
    into[i] = static_cast<Computed>(stored);
  }
}

template <class Stored, class Computed>
void encode_as(std::span<const Computed> from, char* into) {
  for (size_t i = 0; i < from.size(); ++i) {
    const auto stored = static_cast<Stored>(from[i]);
    std::memcpy(into + i * sizeof(Stored), &stored, sizeof(Stored));
  }
}

/// Calls `copy(address, dense offset, bytes)` for each run of elements that is contiguous in both.
template <class Copy>
void for_each_run(const TileRef& tile, Copy&& copy) {
  if (tile.empty()) return;
  const int64_t size = size_of(tile.element);
  struct Run {
    int64_t address, dense, bytes;
  };
  // An address is a part that depends on the row plus a part that depends on the column.
  std::vector<Run> runs;
  const int64_t origin = tile.address_of(0, 0);
  const int64_t width = runs_down_columns(tile) ? 1
                        : tile.layout.boxed()   ? tile.layout.box_cols
                                                : tile.leading;
  for (int64_t j = 0; j < tile.cols;) {
    const int64_t count = std::min(tile.cols - j, width - (tile.col + j) % width);
    runs.push_back({tile.address_of(0, j) - origin, j * size, count * size});
    j += count;
  }
  for (int64_t i = 0; i < tile.rows; ++i) {
    const int64_t row = tile.address_of(i, 0);
    for (const Run& run : runs) copy(row + run.address, i * tile.cols * size + run.dense, run.bytes);
  }
}

/// Box rows have one of two sizes, for which the compiler can copy without a call.
void copy_run(char* to, const char* from, int64_t bytes) {
  if (bytes == 32)
    std::memcpy(to, from, 32);
  else if (bytes == 64)
    std::memcpy(to, from, 64);
  else
    std::memcpy(to, from, bytes);
}

template <class T>
void multiply(const Matrix<T>& a, const Matrix<T>& b, Matrix<T>& product) {
  add_product(Product<T>{a.values.data(), b.values.data(), product.values.data(), product.rows, product.cols,
                         a.cols});
}

}  // namespace

void decode_all(Element element, const char* from, std::span<float> into) {
  if (into.empty()) return;
  if (element == Element::F16)
    decode_as<Eigen::half>(from, into);
  else if (element == Element::BF16)
    decode_as<Eigen::bfloat16>(from, into);
  else if (is_small_float(element))
    for (float& value : into)
      value = static_cast<float>(as_real(decode(element, static_cast<uint8_t>(*from++))));
  else
    std::memcpy(into.data(), from, into.size_bytes());
}

void encode_all(Element element, std::span<const float> from, char* into) {
  if (from.empty()) return;
  if (element == Element::F16)
    encode_as<Eigen::half>(from, into);
  else if (element == Element::BF16)
    encode_as<Eigen::bfloat16>(from, into);
  else if (is_small_float(element))
    for (const float value : from) *into++ = static_cast<char>(encode(element, as_word(value)));
  else
    std::memcpy(into, from.data(), from.size_bytes());
}

void decode_all(Element element, const char* from, std::span<int64_t> into) {
  const bool has_sign = !is_unsigned(element);
  switch (size_of(element)) {
    case 1: return has_sign ? decode_as<int8_t>(from, into) : decode_as<uint8_t>(from, into);
    case 2: return has_sign ? decode_as<int16_t>(from, into) : decode_as<uint16_t>(from, into);
    case 4: return has_sign ? decode_as<int32_t>(from, into) : decode_as<uint32_t>(from, into);
    default: return decode_as<int64_t>(from, into);
  }
}

void encode_all(Element element, std::span<const int64_t> from, char* into) {
  switch (size_of(element)) {
    case 1: return encode_as<int8_t>(from, into);
    case 2: return encode_as<int16_t>(from, into);
    case 4: return encode_as<int32_t>(from, into);
    default: return encode_as<int64_t>(from, into);
  }
}

void gather_tile(const char* space, const TileRef& tile, char* dense) {
  for_each_run(tile, [&](int64_t address, int64_t at, int64_t bytes) {
    copy_run(dense + at, space + address, bytes);
  });
}

void scatter_tile(char* space, const TileRef& tile, const char* dense) {
  for_each_run(tile, [&](int64_t address, int64_t at, int64_t bytes) {
    copy_run(space + address, dense + at, bytes);
  });
}

void multiply_accumulate(const Matrix<float>& a, const Matrix<float>& b_transposed, Matrix<float>& product) {
  multiply(a, b_transposed, product);
}

// Doubles hold every sum of i8 products exactly, and Eigen multiplies them far faster than integers.
void multiply_accumulate(const Matrix<int64_t>& a, const Matrix<int64_t>& b_transposed,
                         Matrix<int64_t>& product) {
  const auto widened = [](const Matrix<int64_t>& matrix) {
    Matrix<double> copy(matrix.rows, matrix.cols);
    std::copy(matrix.values.begin(), matrix.values.end(), copy.values.begin());
    return copy;
  };
  Matrix<double> sum = widened(product);
  multiply(widened(a), widened(b_transposed), sum);
  std::copy(sum.values.begin(), sum.values.end(), product.values.begin());
}

}  // namespace ptolab
