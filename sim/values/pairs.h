// Tiles of floats as their numbers, of which a pair type has two in each element: the first in its low bits.
#pragma once

#include "compiler/ir/small_floats.h"
#include "sim/values/tile_values.h"

namespace ptolab {

inline Matrix<float> read_numbers(CoreMemory& memory, const TileRef& tile) {
  Matrix<float> elements = memory.read<float>(tile);
  if (!is_pair(tile.element)) return elements;
  Matrix<float> numbers(elements.rows, 2 * elements.cols);
  for (size_t i = 0; i < numbers.values.size(); ++i) {
    const auto both = static_cast<uint8_t>(elements.values[i / 2]);
    numbers.values[i] =
        static_cast<float>(small_float_value(tile.element, i % 2 == 0 ? both & 15 : both >> 4));
  }
  return numbers;
}

/// Rounds `number(i, j)` to the small float `type`, and writes the codes to a tile of one byte an element.
template <class Number>
void write_codes(CoreMemory& memory, TileRef tile, Element type, Rounding rounding, Number&& number) {
  Matrix<int64_t> codes(tile.rows, tile.cols);
  const auto code = [&](int64_t i, int64_t j) { return small_float_code(type, number(i, j), rounding); };
  for (int64_t i = 0; i < codes.rows; ++i)
    for (int64_t j = 0; j < codes.cols; ++j)
      codes(i, j) = is_pair(type) ? code(i, 2 * j) | code(i, 2 * j + 1) << 4 : code(i, j);
  tile.element = Element::U8;
  memory.write(tile, codes);
}

}  // namespace ptolab
