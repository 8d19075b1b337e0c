#include "hw/ascend/output_check.h"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "compiler/ir/number.h"
#include "hw/ascend/term_sizes.h"

namespace ptolab {
namespace {

/// Judging a wrong value takes much longer than a right one.
constexpr size_t kMostCounted = 100'000;

/// A card sums in another order and approximates exp and the like. For the 16-bit types this is some eight
/// units in the last place; an f32 result has often passed through f16.
double usual_tolerance(Element element) {
  return is_small_float(element)    ? (is_pair(element) ? 0 : 0x1p-2)
         : element == Element::BF16 ? 0x1p-5
         : element == Element::F16  ? 0x1p-8
         : element == Element::F32  ? 0x1p-10
                                    : 0;
}

/// Below this, a type's numbers are evenly spaced, so their error does not shrink with them.
double least_normal(Element element) { return element == Element::F16 ? 0x1p-14 : 0x1p-126; }

}  // namespace

double value_at(Element element, std::string_view bytes, size_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data() + index * size_of(element), size_of(element));
  const Word word = decode(element, bits);
  return is_float(element) ? as_real(word) : static_cast<double>(word);
}

Mismatch find_mismatch(Element element, std::string_view actual, std::string_view expected,
                       std::optional<double> tolerance, std::string_view ignored, size_t most) {
  const size_t size = size_of(element), count = expected.size() / size;
  const double share = tolerance.value_or(usual_tolerance(element));
  const auto counts = [&](size_t i) { return i >= ignored.size() || ignored[i] == 0; };
  const auto differs_at = [&](size_t i) {
    return counts(i) && actual.substr(i * size, size) != expected.substr(i * size, size);
  };
  const auto size_at = [&](size_t i) {
    const double value = value_at(element, expected, i);
    return counts(i) && std::isfinite(value) ? std::abs(value) : 0;
  };
  TermSizes terms(count, size_at, differs_at);

  size_t wrong = 0, first = 0;
  for (size_t i = 0; i < count && wrong < most; ++i) {
    if (!differs_at(i)) continue;
    const double got = value_at(element, actual, i), wanted = value_at(element, expected, i);
    const double error = std::abs(got - wanted), own = std::abs(wanted) + least_normal(element);
    const bool close = std::isfinite(wanted)
                           ? error <= share * own || (share > 0 && terms.may_reach(i, error / share - own))
                           : std::isnan(wanted) && std::isnan(got);
    if ((!close || (share == 0 && !is_float(element))) && wrong++ == 0) first = i;
  }
  return {wrong, first, share};
}

std::optional<std::string> describe_mismatch(Element element, std::string_view actual,
                                             std::string_view expected, std::optional<double> tolerance,
                                             std::string_view ignored, std::string_view owner) {
  if (actual == expected) return std::nullopt;
  const auto [wrong, first, share] =
      find_mismatch(element, actual, expected, tolerance, ignored, kMostCounted);
  const size_t count = expected.size() / size_of(element);
  if (wrong == 0) return std::nullopt;
  return fmt::format(
      "{}{} of {} values differ by more than {:.2g} (--tolerance); element {} is {:.7g}, but {} has {:.7g}",
      wrong == kMostCounted ? "at least " : "", wrong, count, share, first, value_at(element, actual, first),
      owner, value_at(element, expected, first));
}

}  // namespace ptolab
