// Pad.
#include <algorithm>

#include "compiler/graph/operators/windows.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

/// `count` places of the axis that continue it at one end, in parts that run outwards from there.
std::vector<Term> border_parts(Term x, int axis, int64_t count, bool at_start, const std::string& mode) {
  constexpr int64_t kMostParts = 64;
  if (count == 0) return {};
  const int64_t length = fixed_length(x, axis);
  if (length == 0) fail("it cannot continue an axis of length 0 in the mode {}", mode);
  if (mode == "edge" || length == 1) {
    Extents shape = x.shape();
    shape[axis] = count;
    return {broadcast(slice(x, axis, at_start ? 0 : length - 1, 1), shape)};
  }
  const int64_t period = mode == "wrap" ? length : length - 1;
  if (ceil_div(count, period) > kMostParts) fail("it would repeat an axis more than {} times", kMostParts);
  std::vector<Term> parts;
  for (int64_t done = 0; done < count; done += period) {
    const int64_t size = std::min(period, count - done);
    if (mode == "wrap")
      parts.push_back(slice(x, axis, at_start ? length - size : 0, size));
    else if (done / period % 2 == 0)
      parts.push_back(slice(x, axis, at_start ? size : length - 2, size, -1));
    else
      parts.push_back(slice(x, axis, at_start ? length - 1 - size : 1, size));
  }
  return parts;
}

Term continued(Term x, int axis, const Extent& before, const Extent& after, const std::string& mode) {
  if (!before.constant() || !after.constant())
    fail_over({before, after}, fmt::format("its pads must be constant in the mode {}", mode));
  std::vector<Term> parts = border_parts(x, axis, before.evaluate({}), true, mode);
  std::ranges::reverse(parts);
  parts.push_back(x);
  std::ranges::copy(border_parts(x, axis, after.evaluate({}), false, mode), std::back_inserter(parts));
  return concat(parts, axis);
}

/// Takes off what negative pads ask for, and makes those 0.
Term cropped(Term x, int axis, Extent& before, Extent& after) {
  const auto cut_of = [](Extent& pad) -> Extent {
    if (Extent(0).never_exceeds(pad)) return 0;
    if (!pad.never_exceeds(0))
      fail_over({pad},
                fmt::format("whether its pad {} is negative depends on the symbols' values", to_string(pad)));
    return Extent(0) - std::exchange(pad, 0);
  };
  const Extent start = cut_of(before);
  const Extent kept = x.shape()[axis] - start - cut_of(after);
  if (!Extent(0).never_exceeds(kept))
    fail_over({kept}, fmt::format("its pads take more from axis {} than {} has", axis, to_string(x.shape())));
  return slice(x, axis, start, kept);
}

Results pad(const Call& call) {
  Term x = call.input(0);
  const std::string mode = call.text("mode", "constant");
  if (mode != "constant" && mode != "edge" && mode != "reflect" && mode != "wrap")
    fail("its mode must be constant, edge, reflect or wrap, but is '{}'", mode);
  const Extents pads = call.known_input(1, "pads");
  const std::vector<int> axes = call.axes(3, x.rank()).value_or(axis_range(0, x.rank()));
  if (pads.size() != 2 * axes.size()) fail("it has {} pads for {} axes", pads.size(), axes.size());
  Extents before(x.rank()), after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i];
    x = cropped(x, axis, before[axis] = pads[i], after[axis] = pads[axes.size() + i]);
    if (mode != "constant") x = continued(x, axis, before[axis], after[axis], mode);
  }
  if (mode != "constant") return {x};
  const Term fill = call.has(2) ? reshape(call.input(2), {}) : like(x, call.real("value", 0));
  if (fill.element() != x.element()) fail("its constant_value must have the type of its data");
  if (x.rank() != 1) return {padded(x, before, after, fill)};
  // A shape stays known through a concatenation.
  return {concat({broadcast(fill, before), x, broadcast(fill, after)}, 0)};
}

constexpr Operator kPadding[] = {{"Pad", 4, "mode", pad, 11, "pads value"}};

}  // namespace

std::span<const Operator> padding_operators() { return kPadding; }

}  // namespace ptolab::graphs
