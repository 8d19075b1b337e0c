// The largest or the mean value of each window.
#include <algorithm>
#include <limits>

#include "compiler/graph/operators/windows.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

Term image_to_pool(Term x) {
  if (x.rank() < 3) fail("its input must have at least 3 axes, but is {}", to_string(x.shape()));
  return x;
}

WindowAxes pool_axes(const Call& call, Term x) {
  if (!call.has_attribute("kernel_shape")) fail("it needs the attribute 'kernel_shape'");
  return window_axes(call, x, window_attribute(call, "kernel_shape", x.rank() - 2, 1));
}

Results max_pooled(const Call& call) {
  if (call.node.outputs.size() > 1 && !call.node.outputs[1].empty())
    fail("its second output, the places of the largest values, is not supported");
  const Term x = image_to_pool(call.number_input(0));
  const Term largest =
      join_taps(MapOp::Max, x, pool_axes(call, x), like(x, -std::numeric_limits<double>::infinity()),
                [](Term windows, const TapPicker& tap_of) { return tap_of(windows); });
  return Results(call.node.outputs.size() > 1 ? 2 : 1, largest);
}

/// How many taps of each window along an axis count.
std::vector<double> counted_taps(const WindowAxis& axis, bool counts_padding) {
  constexpr int64_t kMostPlaces = 1 << 24;
  if (axis.places > kMostPlaces) fail("it has more than {} windows along one axis", kMostPlaces);
  const int64_t from = counts_padding ? 0 : axis.before;
  const int64_t end = axis.before + axis.length + (counts_padding ? axis.after : 0);
  std::vector<double> counts;
  for (int64_t place = 0; place < axis.places; ++place) {
    const auto taps_below = [&](int64_t limit) {
      return std::min(ceil_div(std::max<int64_t>(limit - place * axis.stride, 0), axis.dilation), axis.taps);
    };
    counts.push_back(static_cast<double>(taps_below(end) - taps_below(from)));
  }
  return counts;
}

Results average_pooled(const Call& call) {
  const Term x = image_to_pool(call.float_input(0));
  const WindowAxes axes = pool_axes(call, x);
  Term mean = join_taps(MapOp::Add, x, axes, like(x, 0), [](Term windows, const TapPicker& tap_of) {
    return cast(tap_of(windows), Element::F32);
  });
  for (size_t i = 0; i < axes.size(); ++i) {
    Extents shape(axes.size() - i, 1);
    shape[0] = axes[i].places;
    mean = mean / table(call.builder, {Element::F32, shape},
                        counted_taps(axes[i], call.integer("count_include_pad", 0) != 0));
  }
  return {cast(mean, x.element())};
}

Results globally_pooled(const Call& call, MapOp op) {
  const Term x = image_to_pool(call.float_input(0));
  const Extents shape = x.shape();
  const Extent pixels = product_of(std::span(shape).subspan(2));
  Term y = reduce(op, x, axis_range(2, x.rank()));
  if (op == MapOp::Add) y = y / call.builder.size(Element::F32, pixels);
  return {cast(y, x.element())};
}

constexpr Operator kPooling[] = {
    {"MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", max_pooled},
    {"AveragePool", 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
     average_pooled},
    {"GlobalMaxPool", 1, "", [](const Call& call) { return globally_pooled(call, MapOp::Max); }},
    {"GlobalAveragePool", 1, "", [](const Call& call) { return globally_pooled(call, MapOp::Add); }},
};

}  // namespace

std::span<const Operator> pooling_operators() { return kPooling; }

}  // namespace ptolab::graphs
