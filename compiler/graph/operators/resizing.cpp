// Resize: one axis after another, each a weighted sum of gathers through tables that are made here.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/graph/operators/windows.h"

namespace ptolab::graphs {
namespace {

constexpr int64_t kMostTableEntries = 1 << 24;

struct ResizedAxis {
  int axis = 0;
  double length = 0;
  double exact = 0;           ///< The length times the scale,
  int64_t places = 0;         ///< and as the result has it.
  double start = 0, end = 1;  ///< The region of interest.
};

/// Empty for an input that is absent or empty.
std::vector<double> constant_reals(const Call& call, size_t index, std::string_view what) {
  if (!call.has(index)) return {};
  const Term term = call.float_input(index);
  const Primitive& source =
      (term.primitive().kind == PrimitiveKind::Reshape ? term.operand(0) : term).primitive();
  const int64_t count = product_of(term.shape()).constant().value_or(INT64_MAX);
  std::vector<double> values;
  if (count <= 2 * static_cast<int64_t>(kMostAxes)) {
    if (const std::optional<double> value = term.uniform_value()) values.assign(count, *value);
    for (int64_t i = 0; i < count && source.kind == PrimitiveKind::Constant; ++i)
      values.push_back(as_real(source.contents.at(term.element(), i)));
    for (const Extent& value : values.empty() ? term.known_values().value_or(Extents{}) : Extents{})
      if (value.constant()) values.push_back(static_cast<double>(value.evaluate({})));
  }
  if (std::ssize(values) != count)
    fail_over(term.lengths_behind(),
              fmt::format("its {} '{}' must be a short list that is known at compile time", what,
                          call.node.inputs[index]));
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); }))
    fail("its {} must be finite", what);
  return values;
}

std::string one_of(const Call& call, const std::string& name, const std::vector<std::string>& words) {
  std::string word = call.text(name, words[0]);
  if (std::ranges::count(words, word) == 0)
    fail("its {} must be one of {}, but is '{}'", name, fmt::join(words, ", "), word);
  return word;
}

class Resizer {
 public:
  /// Before opset 11 the scales are the second input, and there is no choice of coordinates or rounding.
  explicit Resizer(const Call& call)
      : call_(call),
        is_old_(call.node.opset < 11),
        mode_(one_of(call, "mode", {"nearest", "linear", "cubic"})),
        coordinates_(
            is_old_ ? "asymmetric"
                    : one_of(call, "coordinate_transformation_mode",
                             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                              "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(one_of(call, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_a_(call.real("cubic_coeff_a", -0.75)),
        excludes_outside_(call.integer("exclude_outside", 0) != 0),
        antialiases_(call.integer("antialias", 0) != 0) {}

  Term lower() const {
    Term x = mode_ == "nearest" ? call_.input(0) : call_.float_input(0);
    std::vector<ResizedAxis> axes = changed_axes(x);
    // The last axis needs two transposes, which are cheapest while the tensor is small.
    const auto cost = [](const ResizedAxis& a) {
      return a.exact > a.length ? 1.0 / (a.axis + 1) : -1.0 / (a.axis + 1);
    };
    std::ranges::sort(axes, {}, cost);
    for (const ResizedAxis& axis : axes) x = resized(x, axis);
    for (const ResizedAxis& axis : axes)
      if (crops()) x = extrapolated(x, axis);
    return cast(x, call_.input(0).element());
  }

 private:
  bool crops() const { return coordinates_ == "tf_crop_and_resize"; }

  std::vector<ResizedAxis> changed_axes(Term x) const {
    const std::vector<int> axes =
        call_.has_attribute("axes") ? normal_axes(call_.integers("axes"), x.rank()) : axis_range(0, x.rank());
    const std::vector<double> scales = constant_reals(call_, is_old_ ? 1 : 2, "scales");
    const Extents sizes = call_.has(3) ? call_.known_input(3, "sizes") : Extents{};
    if (scales.size() + sizes.size() != axes.size() || (!scales.empty() && !sizes.empty()))
      fail("it needs either scales or sizes, one for each of {} axes", axes.size());
    const std::vector<double> roi = crops() ? constant_reals(call_, 1, "roi") : std::vector<double>{};
    if (crops() && roi.size() != 2 * axes.size()) fail("its roi must hold {} numbers", 2 * axes.size());
    const std::string policy =
        one_of(call_, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    const bool keeps_aspect = policy != "stretch" && !sizes.empty();

    std::vector<ResizedAxis> changed;
    for (size_t i = 0; i < axes.size(); ++i) {
      ResizedAxis next{axes[i]};
      if (crops()) std::tie(next.start, next.end) = std::tie(roi[i], roi[axes.size() + i]);
      const bool stays = sizes.empty() ? scales[i] == 1 : sizes[i] == x.shape()[axes[i]];
      if (stays && !keeps_aspect && next.start == 0 && next.end == 1) continue;
      next.length = static_cast<double>(fixed_length(x, axes[i]));
      if (next.length == 0) fail("it cannot resize an axis of length 0");
      if (!sizes.empty() && !sizes[i].constant()) fail_over({sizes[i]}, "its sizes must be constant");
      next.exact = sizes.empty() ? scales[i] * next.length : static_cast<double>(sizes[i].evaluate({}));
      changed.push_back(next);
    }
    const auto scale_of = [](const ResizedAxis& axis) { return axis.exact / axis.length; };
    const auto [least, most] = std::ranges::minmax_element(changed, {}, scale_of);
    const double common = keeps_aspect ? scale_of(policy == "not_larger" ? *least : *most) : 0;
    for (ResizedAxis& axis : changed) {
      if (keeps_aspect) axis.exact = common * axis.length;
      if (axis.exact <= 0 || axis.exact > kMostTableEntries)
        fail("it would give axis {} the length {}, which must be above 0 and at most {}", axis.axis,
             axis.exact, kMostTableEntries);
      // Runtimes multiply in f32, where 0.7 times 10 is 7.
      axis.places =
          static_cast<int64_t>(keeps_aspect ? std::round(axis.exact) : round_to(Element::F32, axis.exact));
    }
    return changed;
  }

  /// Where a place of the result lies in the input.
  double source_of(const ResizedAxis& axis, int64_t place) const {
    const auto at = static_cast<double>(place);
    const double last = axis.length - 1;
    const bool is_single = axis.places == 1;
    if (coordinates_ == "asymmetric") return at * axis.length / axis.exact;
    if (coordinates_ == "align_corners") return is_single ? 0 : at * last / (axis.exact - 1);
    if (crops())
      return is_single ? (axis.start + axis.end) * last / 2
                       : axis.start * last + at * (axis.end - axis.start) * last / (axis.exact - 1);
    const double centre = (at + 0.5) * axis.length / axis.exact;
    if (coordinates_ == "tf_half_pixel_for_nn") return centre;
    if (coordinates_ == "pytorch_half_pixel" && is_single) return 0;
    const double lost =
        coordinates_ == "half_pixel_symmetric" ? 1 - static_cast<double>(axis.places) / axis.exact : 0;
    return centre - 0.5 + lost * axis.length / 2;
  }

  double nearest_to(double source, const ResizedAxis& axis) const {
    if (is_old_ ? axis.exact < axis.length : rounding_ == "ceil") return std::ceil(source);
    if (is_old_ || rounding_ == "floor") return std::floor(source);
    return rounding_ == "round_prefer_ceil" ? std::floor(source + 0.5) : std::ceil(source - 0.5);
  }

  double weight_at(double distance) const {
    const double d = std::abs(distance);
    if (mode_ == "linear") return std::max(1 - d, 0.0);
    if (d <= 1) return ((cubic_a_ + 2) * d - (cubic_a_ + 3)) * d * d + 1;
    return d < 2 ? cubic_a_ * (((d - 5) * d + 8) * d - 4) : 0;
  }

  /// The result's elements along axis 1 of `x`, which has three.
  Term sampled(Term x, const ResizedAxis& axis) const {
    constexpr int64_t kMostUnrolled = 8;
    const bool blends = mode_ != "nearest";
    const double squeeze_by = antialiases_ ? std::min(axis.exact / axis.length, 1.0) : 1;
    const double half = blends ? std::ceil((mode_ == "linear" ? 1 : 2) / squeeze_by) : 0.5;
    if (2 * half * static_cast<double>(axis.places) > kMostTableEntries)
      fail("its table of weights would have more than {} entries", kMostTableEntries);
    const auto taps = static_cast<int64_t>(2 * half);
    std::vector<double> indices(taps * axis.places), weights(indices.size());
    for (int64_t place = 0; place < axis.places; ++place) {
      const double source = source_of(axis, place);
      double total = 0;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const double at =
            blends ? std::floor(source) - half + 1 + static_cast<double>(tap) : nearest_to(source, axis);
        const double inside = indices[tap * axis.places + place] = std::clamp(at, 0.0, axis.length - 1);
        total += weights[tap * axis.places + place] =
            excludes_outside_ && at != inside ? 0 : weight_at((at - source) * squeeze_by);
      }
      for (int64_t tap = 0; tap < taps && total != 0; ++tap) weights[tap * axis.places + place] /= total;
    }
    const auto taken = [&](int64_t first, int64_t count) {
      const auto part = [&](Element element, const std::vector<double>& all) {
        const auto begin = all.begin() + first * axis.places;
        return table(*x.builder, {element, {count * axis.places, 1}}, {begin, begin + count * axis.places});
      };
      const Extents shape{x.shape()[0], count * axis.places, x.shape()[2]};
      const Term values = gather_elements(x, broadcast(part(Element::I32, indices), shape), 1, {});
      return blends ? cast(values, Element::F32) * part(Element::F32, weights) : values;
    };
    if (taps > kMostUnrolled)
      return squeeze(
          reduce(MapOp::Add, reshape(taken(0, taps), {x.shape()[0], taps, axis.places, x.shape()[2]}), {1}),
          {1});
    Term sum = taken(0, 1);
    for (int64_t tap = 1; tap < taps; ++tap) sum = sum + taken(tap, 1);
    return sum;
  }

  Term resized(Term x, const ResizedAxis& axis) const {
    Extents shape = x.shape();
    const Extent outer = product_of(std::span(shape).first(axis.axis));
    const Extent inner = product_of(std::span(shape).subspan(axis.axis + 1));
    const Term lines = in_memory(reshape(x, {outer, shape[axis.axis], inner}));
    shape[axis.axis] = axis.places;
    if (inner != 1 || outer == 1) return reshape(sampled(lines, axis), shape);
    // The DMA gathers runs, not elements.
    const auto turned = [](Term matrix) { return transpose(matrix, {2, 1, 0}); };
    return reshape(turned(in_memory(sampled(in_memory(turned(lines)), axis))), shape);
  }

  Term extrapolated(Term x, const ResizedAxis& axis) const {
    std::vector<double> outside;
    for (int64_t place = 0; place < axis.places; ++place) {
      const double source = source_of(axis, place);
      outside.push_back(source < 0 || source > axis.length - 1 ? 1 : 0);
    }
    if (std::ranges::count(outside, 1) == 0) return x;
    Extents shape(x.rank() - axis.axis, 1);
    shape[0] = axis.places;
    const Term flags = table(*x.builder, {Element::F32, shape}, outside);
    return map(MapOp::IfEqual, {flags, like(flags, 0), x, like(x, call_.real("extrapolation_value", 0))});
  }

  const Call& call_;
  bool is_old_;
  std::string mode_, coordinates_, rounding_;
  double cubic_a_;
  bool excludes_outside_, antialiases_;
};

constexpr Operator kResizing[] = {
    {"Resize", 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode",
     [](const Call& call) -> Results { return {Resizer(call).lower()}; }},
};

}  // namespace

std::span<const Operator> resizing_operators() { return kResizing; }

}  // namespace ptolab::graphs
