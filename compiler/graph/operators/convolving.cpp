// Convolutions: products of the windows of an image, one to a row, with the filters.
#include <algorithm>

#include "compiler/graph/operators/windows.h"

namespace ptolab::graphs {
namespace {

class Convolution {
 public:
  /// `fill` is what the padding holds.
  Convolution(const Call& call, Term x, Term w, Term fill)
      : x_(x), w_(w), fill_(fill), groups_(call.integer("group", 1)) {
    if (x.rank() < 3 || w.rank() != x.rank())
      fail("its image and its filters must have the same number of axes, at least 3, but are {} and {}",
           to_string(x.shape()), to_string(w.shape()));
    filters_ = fixed_length(w, 0);
    channels_ = fixed_length(w, 1);
    if (groups_ < 1 || filters_ % groups_ != 0)
      fail("its {} filters do not divide into {} groups", filters_, groups_);
    if (x.shape()[1] != Extent(channels_) * groups_)
      fail_unequal({x.shape()[1]}, {Extent(channels_) * groups_},
                   fmt::format("its image has {} channels, but its filters take {} in each of {} group(s)",
                               to_string(x.shape()[1]), channels_, groups_));
    std::vector<int64_t> taps;
    for (int axis = 2; axis < w.rank(); ++axis) taps.push_back(fixed_length(w, axis));
    if (call.has_attribute("kernel_shape") && call.integers("kernel_shape") != taps)
      fail("its kernel_shape is not that of its filters, {}", to_string(w.shape()));
    axes_ = window_axes(call, x, taps);
    shape_ = {x.shape()[0], filters_};
    for (const WindowAxis& axis : axes_) shape_.emplace_back(axis.places);
  }

  /// In f32, or of int8 in int32.
  Term sums() const {
    if (product_of(shape_) == 0 || channels_ == 0) return broadcast(widened(like(x_, 0)), shape_);
    if (groups_ > 1 && channels_ == 1 && filters_ == groups_) return depthwise();
    const auto everywhere = [&](auto holds) { return std::ranges::all_of(axes_, holds); };
    if (everywhere([](const WindowAxis& a) { return a.taps == 1 && a.stride == 1 && a.places == a.length; }))
      return pointwise();
    const bool are_patches =
        everywhere([](const WindowAxis& a) { return a.taps == a.stride && a.dilation == 1; });
    return unfolded(are_patches && axes_.back().taps > channels_);
  }

  /// One value for each filter, in a shape that broadcasts with the result.
  Term for_each_filter(Term values, std::string_view what) const {
    if (values.shape() != Extents{filters_})
      fail_unequal(values.shape(), {filters_},
                   fmt::format("its {} must be [{}], but is {}", what, filters_, to_string(values.shape())));
    Extents shape(x_.rank() - 1, 1);
    shape[0] = filters_;
    return reshape(values, shape);
  }

 private:
  static Term widened(Term x) { return cast(x, is_float(x.element()) ? Element::F32 : Element::I32); }

  /// A filter that sees one channel has no sum over channels for the cube core to do.
  Term depthwise() const {
    Extents apart = w_.shape();
    std::swap(apart[0], apart[1]);
    // Each tap's weights are one row in memory.
    const Term by_tap = in_memory(moved_axis(reshape(w_, apart), 1, w_.rank() - 1));
    std::swap(apart[0], apart[1]);
    apart.insert(apart.begin() + 1, axes_.size() - 1, 1);
    std::vector<AxisSource> sources = same_axes(by_tap.rank());
    for (AxisSource& source : sources) source.axis += static_cast<int>(axes_.size());
    sources.front() = {};
    sources.back().axis = 0;
    const Term weights = reindex(by_tap, apart, sources);
    return join_taps(MapOp::Add, x_, axes_, fill_, [&](Term windows, const TapPicker& tap_of) {
      return widened(tap_of(windows)) * widened(tap_of(weights));
    });
  }

  /// The image as it lies is the right matrix.
  Term pointwise() const {
    const Extent pixels = product_of(std::span(shape_).subspan(2));
    return reshape(matmul(widened(reshape(w_, {groups_, filters_ / groups_, channels_})),
                          widened(reshape(x_, {shape_[0], groups_, channels_, pixels}))),
                   shape_);
  }

  /// With its channels last, a line of a window is one run in memory. Patches of few channels have longer
  /// runs as they lie, and since they do not overlap, their matrix is no larger than the image.
  Term unfolded(bool copies_patches) const {
    const int rank = x_.rank();
    const Term windows = windows_of(x_, axes_, fill_, !copies_patches);
    Extents lengths = windows.shape(), strides = windows.primitive().strides;
    for (Extents* list : {&lengths, &strides})
      std::rotate(list->begin() + 1, list->begin() + 2, copies_patches ? list->begin() + rank : list->end());
    const size_t channel = copies_patches ? rank - 1 : lengths.size() - 1;
    lengths[channel] = channels_;
    lengths.insert(lengths.begin(), groups_);
    strides.insert(strides.begin(), strides[channel] * channels_);
    const Term view = strided(windows.operand(0), lengths, strides);
    const Extent pixels = product_of(std::span(lengths).subspan(1, rank - 1));
    const Extent depth = product_of(std::span(lengths).subspan(rank));
    const Term left = reshape(copies_patches ? in_memory(view) : view, {groups_, pixels, depth});
    const bool lie_right = copies_patches || channels_ == 1 || depth == channels_;
    const Term right = reshape(lie_right ? w_ : in_memory(moved_axis(w_, 1, rank - 1)),
                               {groups_, filters_ / groups_, depth});
    const Term product = matmul(widened(left), widened(transpose(right, {0, 2, 1})));
    Extents channels_last(lengths.begin() + 1, lengths.begin() + rank);
    channels_last.emplace_back(filters_);
    return moved_axis(reshape(transpose(product, {1, 0, 2}), channels_last), rank - 1, 1);
  }

  Term x_, w_, fill_;
  int64_t groups_;
  int64_t filters_ = 0;
  int64_t channels_ = 0;  ///< In one group.
  WindowAxes axes_;
  Extents shape_;
};

/// An input of ConvInteger or its zero point, moved into the range of the int8 that the cube core multiplies.
Term signed_bytes(const Call& call, size_t index) {
  const Element element = call.input(index % 2).element();
  if (element != Element::I8 && element != Element::U8)
    fail("its image and its filters must hold int8 or uint8");
  const Term x = call.has(index) ? call.input(index) : call.builder.number(element, 0);
  if (x.element() != element) fail("a zero point must have the type of its tensor");
  return element == Element::I8 ? x : cast(cast(x, Element::F16) + -128.0, Element::I8);
}

constexpr Operator kConvolving[] = {
    {"ConvInteger", 4, "auto_pad dilations group kernel_shape pads strides", convolved_integers},
    {"Conv", 3, "auto_pad dilations group kernel_shape pads strides", convolved},
    {"ConvTranspose", 3, "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     convolved_transposed},
};

}  // namespace

Results convolved(const Call& call) {
  const Term x = call.float_input(0);
  for (size_t index = 1; index < call.inputs.size(); ++index)
    if (call.has(index) && call.input(index).element() != x.element())
      fail("its inputs must have one element type");
  const Convolution convolution(call, x, call.input(1), like(x, 0));
  Term y = convolution.sums();
  if (call.has(2)) y = y + cast(convolution.for_each_filter(call.input(2), "bias"), Element::F32);
  return {cast(y, x.element())};
}

/// The sum of (x - p)(w - q) is that of x w, less q times that of x, less p times that of (w - q).
Results convolved_integers(const Call& call) {
  const Term x = signed_bytes(call, 0), w = signed_bytes(call, 1);
  const Term p = reshape(signed_bytes(call, 2), {});
  const Convolution convolution(call, x, w, p);
  Term y = convolution.sums();
  Term q = cast(signed_bytes(call, 3), Element::I32);
  q = product_of(q.shape()) == 1 ? reshape(q, {}) : convolution.for_each_filter(q, "w_zero_point");
  if (q.uniform_value() != 0) y = y - q * Convolution(call, x, broadcast(like(w, 1), w.shape()), p).sums();
  if (p.uniform_value() == 0) return {y};
  const Extents shape = w.shape();
  const Extent depth = product_of(std::span(shape).subspan(1));
  const Term totals =
      squeeze(reduce(MapOp::Add, cast(reshape(w, {shape[0], depth}), Element::I32), {1}), {1});
  return {y - cast(p, Element::I32) * (convolution.for_each_filter(totals, "filters") -
                                       q * call.builder.size(Element::I32, depth))};
}

std::span<const Operator> convolving_operators() { return kConvolving; }

}  // namespace ptolab::graphs
