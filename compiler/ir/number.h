// Single numbers of any element type: rounding, wrapping and bit patterns.
#pragma once

#include <bit>
#include <cstdint>

#include "models/hardware.h"

namespace ptolab {

enum class Rounding : uint8_t { NearestEven, NearestAway, Floor, Ceil, Truncate, Odd };

/// A scalar in a register or a constant: a sign-extended integer, or the bits of a double.
using Word = int64_t;
inline double as_real(Word word) { return std::bit_cast<double>(word); }
inline Word as_word(double value) { return std::bit_cast<Word>(value); }

double round_to_integer(double value, Rounding rounding);
/// The value of a float type that `value` rounds to, subnormals and overflow included.
double round_to(Element element, double value, Rounding rounding = Rounding::NearestEven);

/// The low bits of `value`, extended as the integer type asks. An i1 is 0 or 1.
inline int64_t wrap_to(Element element, int64_t value) {
  if (element == Element::I1) return value & 1;
  const int unused = 64 - 8 * size_of(element);
  const uint64_t shifted = static_cast<uint64_t>(value) << unused;
  return is_unsigned(element) ? static_cast<int64_t>(shifted >> unused)
                              : static_cast<int64_t>(shifted) >> unused;
}

/// The nearest value of an integer type to a whole `value`; 0 for NaN.
int64_t saturate_to(Element element, double value);

/// Between a Word and the bits that memory holds for it. A pair is no number, so its Word is its byte as a
/// double.
Word decode(Element element, uint64_t bits);
uint64_t encode(Element element, Word word);

}  // namespace ptolab
