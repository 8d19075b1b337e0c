#include "compiler/ir/small_floats.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

namespace ptolab {
namespace {

using enum Element;

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double plain_magnitude(int code, int fraction_bits, int bias) {
  const int unit = 1 << fraction_bits;
  const int exponent = code >> fraction_bits;
  return std::ldexp(code % unit + (exponent == 0 ? 0 : unit), std::max(exponent, 1) - bias - fraction_bits);
}

/// A prefix says how many bits the exponent has, and the fraction gets the rest. The exponent has a sign,
/// and its leading 1 is left out.
double hif8_magnitude(int code) {
  if (code < 8) return code == 0 ? 0 : std::ldexp(1.0, code - 23);
  if (code < 16) return std::ldexp(code, -3);
  const int exponent_bits = code / 32 + 1;
  const int fraction_bits = std::min(5 - exponent_bits, 3);
  const int leading = 1 << (exponent_bits - 1);
  const int field = (code >> fraction_bits) % (2 * leading);
  const int exponent = (field < leading ? 1 : -1) * (leading + field % leading);
  const int unit = 1 << fraction_bits;
  return std::ldexp(unit + code % unit, exponent - fraction_bits);
}

struct Step {
  double magnitude;
  int code;
};

struct Format {
  int sign = 0;  ///< Its bit, or 0 if there is none.
  int nan = 0;
  bool overflows = false;
  /// Ascending. If the type overflows, the last is infinity or NaN, at the magnitude that its bits spell.
  std::vector<Step> steps;
  std::array<double, 256> values{};
};

template <class Magnitude>
Format make_format(int sign, int codes, int nan, std::optional<Step> overflow, Magnitude magnitude) {
  Format format{sign, nan, overflow.has_value()};
  format.values.fill(kNan);
  for (int code = 0; code < codes; ++code) {
    format.steps.push_back({magnitude(code), code});
    const double value = overflow && overflow->code == code ? overflow->magnitude : magnitude(code);
    format.values[code | sign] = -value;
    format.values[code] = value;
  }
  if (overflow) format.values[nan] = kNan;
  std::ranges::sort(format.steps, {}, &Step::magnitude);
  return format;
}

const Format& small_format_of(Element element) {
  static const std::array kFormats{
      make_format(0x80, 0x80, 0x7F, Step{kNan, 0x7F}, [](int code) { return plain_magnitude(code, 3, 7); }),
      make_format(0x80, 0x7D, 0x7E, Step{kInfinite, 0x7C},
                  [](int code) { return plain_magnitude(code, 2, 15); }),
      make_format(0x80, 0x80, 0x80, Step{kInfinite, 0x6F}, hif8_magnitude),
      make_format(0, 0x100, 0xFF, Step{kNan, 0xFF}, [](int code) { return std::ldexp(1.0, code - 127); }),
      make_format(8, 8, 0, std::nullopt, [](int code) { return plain_magnitude(code, 1, 1); }),
      make_format(8, 8, 0, std::nullopt, [](int code) { return plain_magnitude(code, 2, 1); })};
  return kFormats[static_cast<size_t>(element) - static_cast<size_t>(F8E4M3)];
}

bool rounds_up(const Step& below, const Step& above, double value, Rounding rounding) {
  const double excess = 2 * std::abs(value) - below.magnitude - above.magnitude;
  switch (rounding) {
    case Rounding::NearestEven: return excess > 0 || (excess == 0 && below.code % 2 != 0);
    case Rounding::NearestAway: return excess >= 0;
    case Rounding::Floor: return value < 0;
    case Rounding::Ceil: return value > 0;
    case Rounding::Odd: return below.code % 2 == 0;
    case Rounding::Truncate: break;
  }
  return false;
}

}  // namespace

double small_float_value(Element element, uint8_t code) { return small_format_of(element).values[code]; }

uint8_t small_float_code(Element element, double value, Rounding rounding) {
  const Format& format = small_format_of(element);
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value) || (value < 0 && format.sign == 0))
    return static_cast<uint8_t>(format.overflows ? format.nan | sign : format.nan);
  const std::vector<Step>& steps = format.steps;
  if (!format.overflows) value = std::clamp(value, -steps.back().magnitude, steps.back().magnitude);
  auto step = std::ranges::lower_bound(steps.begin(), steps.end() - 1, std::abs(value), {}, &Step::magnitude);
  if (step != steps.begin() && step->magnitude != std::abs(value) && std::isfinite(value) &&
      !rounds_up(step[-1], *step, value, rounding))
    --step;
  // hif8 has its NaN in the place of a negative zero.
  return static_cast<uint8_t>(element == HiF8 && step->code == 0 ? 0 : step->code | sign);
}

double largest_small_float(Element element) {
  const Format& format = small_format_of(element);
  return format.steps.end()[format.overflows ? -2 : -1].magnitude;
}

}  // namespace ptolab
