#include "compiler/ir/number.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/ir/small_floats.h"

namespace ptolab {
namespace {

struct FloatFormat {
  int fraction_bits;
  int exponent_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  uint64_t top_exponent() const { return (uint64_t{1} << exponent_bits) - 1; }
  double largest() const { return std::ldexp(2 - std::ldexp(1.0, -fraction_bits), bias()); }
  /// The exponent of the leading bit's place, which stops falling among the subnormals.
  int exponent_of(double value) const { return std::max(std::ilogb(value), 1 - bias()); }
};

FloatFormat format_of(Element element) {
  if (element == Element::F16) return {10, 5};
  return {element == Element::BF16 ? 7 : 23, 8};
}

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

double round_to_integer(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::NearestEven: return std::rint(value);
    case Rounding::NearestAway: return std::round(value);
    case Rounding::Floor: return std::floor(value);
    case Rounding::Ceil: return std::ceil(value);
    case Rounding::Truncate: return std::trunc(value);
    case Rounding::Odd: break;
  }
  const double below = std::floor(value);
  return below == value || std::fmod(below, 2) != 0 ? below : below + 1;
}

double round_to(Element element, double value, Rounding rounding) {
  if (is_small_float(element)) return small_float_value(element, small_float_code(element, value, rounding));
  if (value == 0 || !std::isfinite(value)) return value;
  const FloatFormat format = format_of(element);
  const int last_place = format.exponent_of(value) - format.fraction_bits;
  const double rounded = std::ldexp(round_to_integer(std::ldexp(value, -last_place), rounding), last_place);
  if (std::abs(rounded) <= format.largest()) return rounded;
  const bool towards_zero = rounding == Rounding::Truncate || rounding == Rounding::Odd ||
                            rounding == (value > 0 ? Rounding::Floor : Rounding::Ceil);
  return std::copysign(towards_zero ? format.largest() : kInfinity, value);
}

int64_t saturate_to(Element element, double value) {
  if (std::isnan(value)) return 0;
  const bool has_sign = !is_unsigned(element);
  const int bits = 8 * size_of(element) - (has_sign ? 1 : 0);
  const double limit = std::ldexp(1.0, bits);
  if (value >= limit) return static_cast<int64_t>(~uint64_t{0} >> (64 - bits));
  if (has_sign) return static_cast<int64_t>(std::max(value, -limit));
  return static_cast<int64_t>(static_cast<uint64_t>(std::max(value, 0.0)));
}

Word decode(Element element, uint64_t bits) {
  if (!is_float(element)) return wrap_to(element, static_cast<int64_t>(bits));
  if (is_pair(element)) return as_word(static_cast<uint8_t>(bits));
  if (is_small_float(element)) return as_word(small_float_value(element, static_cast<uint8_t>(bits)));
  const FloatFormat format = format_of(element);
  const uint64_t unit = uint64_t{1} << format.fraction_bits;
  const uint64_t fraction = bits & (unit - 1);
  const uint64_t exponent = bits >> format.fraction_bits & format.top_exponent();
  double magnitude = fraction == 0 ? kInfinity : std::numeric_limits<double>::quiet_NaN();
  if (exponent != format.top_exponent())
    magnitude = std::ldexp(static_cast<double>(exponent == 0 ? fraction : fraction + unit),
                           std::max(static_cast<int>(exponent), 1) - format.bias() - format.fraction_bits);
  return as_word((bits >> (format.fraction_bits + format.exponent_bits) & 1) != 0 ? -magnitude : magnitude);
}

uint64_t encode(Element element, Word word) {
  if (!is_float(element)) return static_cast<uint64_t>(word);
  if (is_pair(element)) return saturate_to(Element::U8, as_real(word));
  if (is_small_float(element)) return small_float_code(element, as_real(word));
  const FloatFormat format = format_of(element);
  const double value = round_to(element, as_real(word));
  const uint64_t sign = uint64_t{std::signbit(value)} << (format.fraction_bits + format.exponent_bits);
  if (value == 0) return sign;
  if (!std::isfinite(value))
    return sign | format.top_exponent() << format.fraction_bits |
           uint64_t{std::isnan(value)} << (format.fraction_bits - 1);
  // A normal number's leading bit carries into the exponent field.
  const int exponent = format.exponent_of(value);
  const auto significand =
      static_cast<uint64_t>(std::ldexp(std::abs(value), format.fraction_bits - exponent));
  const int field = exponent + format.bias() - 1;
  return sign | ((static_cast<uint64_t>(field) << format.fraction_bits) + significand);
}

}  // namespace ptolab
