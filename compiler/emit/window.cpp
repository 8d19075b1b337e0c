#include "compiler/emit/window.h"

#include <fmt/format.h>

namespace ptolab {
namespace {

Range range_of(const Term& size, int64_t capacity) {
  return size.known ? Range{*size.known, *size.known} : Range{1, capacity};
}

}  // namespace

CppWindow CppWindow::line(const Term& index) const {
  Term offset = index * across_lines().stride;
  if (sides.size() > 2) {
    offset = 0;
    std::string rest = index.text;
    for (size_t d = sides.size() - 1; d-- > 0;) {
      offset =
          offset + Term(d == 0 ? rest : fmt::format("{} % ({})", rest, sides[d].size.text)) * sides[d].stride;
      rest = fmt::format("{} / ({})", rest, sides[d].size.text);
    }
  }
  return {start + offset, by_column ? std::vector{along_line(), Side{}} : std::vector{Side{}, along_line()},
          by_column};
}

void Conditions::require_between(std::string_view what, const Term& value, Range range, int64_t low,
                                 int64_t high) {
  if (range.high < low || range.low > high)
    failure_ = fmt::format("{} must be from {} to {}, but is {}", what, low, high, value.text);
  if (range.low < low) tests_.push_back(fmt::format("{} >= {}", value.text, low));
  if (range.high > high) tests_.push_back(fmt::format("{} <= {}", value.text, high));
}

void Conditions::require_at_most(std::string_view what, const Term& value, int64_t most, int64_t limit) {
  const int64_t highest = std::max<int64_t>(value.known.value_or(most), 0);
  require_between(what, value, {value.known ? highest : 0, highest}, 0, limit);
}

void Conditions::require_multiple(std::string_view what, const Term& value, int64_t of) {
  if (!value.known)
    tests_.push_back(fmt::format("({}) % {} == 0", value.text, of));
  else if (*value.known % of != 0)
    failure_ = fmt::format("{} must be a multiple of {}, but is {}", what, of, value.text);
}

std::string Conditions::test() const { return fmt::format("{}", fmt::join(tests_, " && ")); }

void require_one_call(Conditions& conditions, const CppWindow& window, Shape<int64_t> most, const TileOp& op,
                      const TransferLimits& limits) {
  constexpr std::string_view kStride = "the stride in GM";
  const Term& length = window.along_line().size;
  const Range lengths = range_of(length, most.cols);
  const auto& [lines, stride, strides] = window.across_lines();
  for (size_t d = 0; d + 2 < window.sides.size(); ++d) {
    const CppWindow::Side& outer = window.sides[d];
    const Range counts = range_of(outer.size, most.rows);
    if (limits.is_flat)
      conditions.require_between("an outer side of the window", outer.size, counts, 1, 1);
    else if (counts.high > 1)
      conditions.require_between(kStride, outer.stride, outer.strides, 0,
                                 farthest_stride(op.window()->element()) / (counts.high - 1));
  }
  if (limits.unit > 1) conditions.require_multiple("the length of a row", length, limits.unit);
  if (lines.is(1) || most.rows == 1) return;

  if (!limits.most_gap)
    return conditions.require_between(kStride, stride, strides, limits.least_stride, limits.most_stride);
  conditions.require_at_most("the number of rows", lines, most.rows, limits.most_lines);
  const bool gap_is_open = !length.known && *limits.most_gap < lengths.high;
  conditions.require_between(
      kStride, stride, strides, length.known.value_or(strides.low),
      gap_is_open ? limits.most_stride : std::min(lengths.low + *limits.most_gap, limits.most_stride));
  if (!length.known && strides.low < lengths.high && length != stride)
    conditions.require_at_run_time(fmt::format("{} >= {}", stride.text, length.text));
  if (gap_is_open)
    conditions.require_at_run_time(fmt::format("{} <= {}", stride.text, (length + *limits.most_gap).text));
  if (limits.unit > 1) conditions.require_multiple(kStride, stride, limits.unit);
}

}  // namespace ptolab
