// ConvTranspose, as a plain convolution with a filter for each place within a stride. No zeros are put
// between the pixels, so the cube core multiplies none.
#include <algorithm>

#include "compiler/graph/operators/windows.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

/// `before` and `after` are cut off the result. `places` is what is left.
WindowAxes transposed_axes(const Call& call, Term x, Term w) {
  const auto count = static_cast<size_t>(x.rank() - 2);
  std::vector<int64_t> taps;
  for (int axis = 2; axis < w.rank(); ++axis) taps.push_back(fixed_length(w, axis));
  if (call.has_attribute("kernel_shape") && call.integers("kernel_shape") != taps)
    fail("its kernel_shape is not that of its filters, {}", to_string(w.shape()));
  const std::vector<int64_t> strides = window_attribute(call, "strides", count, 1),
                             dilations = window_attribute(call, "dilations", count, 1),
                             pads = window_attribute(call, "pads", 2 * count, 0),
                             more = window_attribute(call, "output_padding", count, 0),
                             stated = window_attribute(call, "output_shape", count, 0);
  const std::string auto_pad = auto_pad_of(call, pads);
  WindowAxes axes;
  for (size_t i = 0; i < count; ++i) {
    WindowAxis axis{fixed_length(x, static_cast<int>(i) + 2),
                    taps[i],
                    strides[i],
                    dilations[i],
                    pads[i],
                    pads[count + i]};
    if (axis.taps < 1 || axis.length < 1) fail("its window or its image is empty");
    const int64_t whole =
        (Extent(axis.stride) * (axis.length - 1) + Extent(axis.dilation) * (axis.taps - 1) + 1 + more[i])
            .evaluate({});
    axis.places = whole - axis.before - axis.after;
    if (call.has_attribute("output_shape") || auto_pad.starts_with("SAME")) {
      axis.places = call.has_attribute("output_shape") ? stated[i] : axis.length * axis.stride;
      const int64_t cut = std::max<int64_t>(whole - axis.places, 0);
      axis.before = auto_pad == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
    }
    if (axis.places < 1) fail("its pads leave nothing of axis {} of its result", i + 2);
    axes.push_back(axis);
  }
  return axes;
}

Term with_zeros_up_to(Term x, int axis, int64_t length) {
  Extents rest = x.shape();
  if (Extent(length).never_exceeds(rest[axis])) return slice(x, axis, 0, length);
  rest[axis] = length - rest[axis];
  return concat({x, broadcast(like(x, 0), rest)}, axis);
}

/// Cuts that axis of the filters in two: `taps` strides, backwards, and the places within one.
Term by_phase(Term w, int axis, const WindowAxis& window, int64_t taps) {
  Extents shape = w.shape();
  shape.insert(shape.begin() + axis + 1, 1);
  const Term apart = with_zeros_up_to(reshape(w, shape), axis + 1, window.dilation);
  Extents flat = w.shape();
  flat[axis] = flat[axis] * window.dilation;
  shape[axis] = taps;
  shape[axis + 1] = window.stride;
  return slice(reshape(with_zeros_up_to(reshape(apart, flat), axis, taps * window.stride), shape), axis,
               taps - 1, taps, -1);
}

}  // namespace

Results convolved_transposed(const Call& call) {
  const Term x = call.float_input(0), given = call.float_input(1);
  if (x.rank() < 3 || given.rank() != x.rank())
    fail("its image and its filters must have the same number of axes, at least 3, but are {} and {}",
         to_string(x.shape()), to_string(given.shape()));
  const int64_t groups = call.integer("group", 1), channels = fixed_length(given, 0),
                each = fixed_length(given, 1);
  if (groups < 1 || channels % groups != 0)
    fail("its {} channels do not divide into {} groups", channels, groups);
  const WindowAxes axes = transposed_axes(call, x, given);
  const auto count = static_cast<int>(axes.size());

  // The filters go from [channel, filter, taps...] to [group, filter, phases..., channel, taps...].
  Extents grouped = given.shape();
  grouped[0] = channels / groups;
  grouped.insert(grouped.begin(), groups);
  Term w = reshape(given, grouped);
  std::vector<int> order{0, 2}, tap_axes{1};
  Extents filters{groups * each, channels / groups}, phases{x.shape()[0], groups * each};
  std::vector<int64_t> pads;
  for (int i = 0; const WindowAxis& axis : axes) {
    const int64_t taps = std::max(ceil_div(axis.reach(), axis.stride),
                                  ceil_div(axis.before + axis.places, axis.stride) - axis.length + 1);
    const int place = 3 + 2 * i++;
    w = by_phase(w, place, axis, taps);
    tap_axes.push_back(place);
    order.push_back(place + 1);
    filters[0] = filters[0] * axis.stride;
    filters.emplace_back(taps);
    phases.emplace_back(axis.stride);
    pads.push_back(taps - 1);
  }
  order.insert(order.end(), tap_axes.begin(), tap_axes.end());
  OnnxNode plain{.inputs = call.node.inputs};
  plain.attributes["group"].integers = {groups};
  for (int side = 0; side < 2; ++side)
    std::ranges::copy(pads, std::back_inserter(plain.attributes["pads"].integers));
  Call inner{plain, call.builder, {x, reshape(transpose(w, order), filters)}, call.index_uses, call.tied};
  if (call.has(2)) {
    if (call.input(2).shape() != Extents{groups * each})
      fail_unequal(
          call.input(2).shape(), {groups * each},
          fmt::format("its bias must be [{}], but is {}", groups * each, to_string(call.input(2).shape())));
    inner.inputs.emplace_back(
        reshape(reindex(call.input(2), {phases.begin() + 1, phases.end()}, {{0}}), {filters[0]}));
  }
  const Term sums = convolved(inner)[0];

  // The phases become the fine steps of their axes.
  Extents woven{phases[0], phases[1]};
  std::vector<int> weaving{0, 1};
  for (int i = 0; i < count; ++i) {
    phases.push_back(sums.shape()[2 + i]);
    woven.push_back(phases.back() * axes[i].stride);
    weaving.insert(weaving.end(), {2 + count + i, 2 + i});
  }
  Term y = reshape(transpose(reshape(sums, phases), weaving), woven);
  for (int i = 0; i < count; ++i) y = slice(y, 2 + i, axes[i].before, axes[i].places);
  return {y};
}

}  // namespace ptolab::graphs
