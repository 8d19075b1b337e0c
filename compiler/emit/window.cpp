// The limits are those of tload_common.hpp, tstore_common.hpp and each architecture's TLoad.hpp and
// TStore.hpp, in pto-isa at 3186c381.
#include "compiler/emit/window.h"

#include <fmt/format.h>

#include "compiler/ir/tile_op.h"

namespace ptolab {
namespace {

constexpr int64_t kBlockBytes = 32;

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

Conditions conditions_of_one_call(const CppWindow& window, const Type& tile, const TileOp& op) {
  const Arch arch = op.arch;
  constexpr std::string_view kStride = "the stride in GM";
  const int64_t size = size_of(tile.element);
  const int64_t most_lines = window.by_column ? tile.tile.cols : tile.tile.rows;
  const Term& length = window.along_line().size;
  const Range lengths = range_of(length, window.by_column ? tile.tile.rows : tile.tile.cols);
  const auto& [lines, stride, strides] = window.across_lines();
  const bool is_boxed = tile.tile.box_order != Order::Unboxed;
  // Strides pass through an int, and as bytes through 32 bits.
  const int64_t farthest = std::min<int64_t>(INT32_MAX, UINT32_MAX / size);

  Conditions conditions;
  for (size_t d = 0; d + 2 < window.sides.size(); ++d) {
    const CppWindow::Side& outer = window.sides[d];
    const Range counts = range_of(outer.size, most_lines);
    if (is_boxed)
      conditions.require_between("an outer side of the window", outer.size, counts, 1, 1);
    else if (counts.high > 1)
      conditions.require_between(kStride, outer.stride, outer.strides, 0, farthest / (counts.high - 1));
  }
  const bool counts_blocks =
      arch == Arch::A2A3 && tile.tile.space == Space::L1 && !is_boxed && most_lines > 1;
  if (counts_blocks) conditions.require_multiple("the length of a row", length, kBlockBytes / size);
  if (lines.is(1) || most_lines == 1) return conditions;

  if (arch == Arch::A5 || tile.tile.space == Space::L0C) {
    conditions.require_between(kStride, stride, strides, 0, farthest);
  } else if (is_boxed) {
    conditions.require_between(kStride, stride, strides, 1, op.back_end().most_boxed_stride);
  } else {
    // These take the gap between two lines, which has no sign.
    conditions.require_at_most("the number of rows", lines, most_lines, op.back_end().most_lines);
    conditions.require_between(kStride, stride, strides, length.known.value_or(strides.low),
                               counts_blocks ? lengths.low + UINT16_MAX * kBlockBytes / size : farthest);
    if (!length.known && strides.low < lengths.high && length != stride)
      conditions.require_at_run_time(fmt::format("{} >= {}", stride.text, length.text));
    if (counts_blocks) conditions.require_multiple(kStride, stride, kBlockBytes / size);
  }
  return conditions;
}

}  // namespace ptolab
