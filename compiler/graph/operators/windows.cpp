#include "compiler/graph/operators/windows.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

void place_windows(WindowAxis& axis, const std::string& auto_pad, bool rounds_up) {
  if (auto_pad.starts_with("SAME")) {
    axis.places = ceil_div(axis.length, axis.stride);
    const int64_t total = std::max<int64_t>((axis.places - 1) * axis.stride + axis.reach() - axis.length, 0);
    axis.before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.after = total - axis.before;
    return;
  }
  const int64_t whole = axis.length + axis.before + axis.after;
  const int64_t room = whole - axis.reach() + (rounds_up ? axis.stride - 1 : 0);
  if (room < 0)
    fail("its window spans {} places, but an axis has only {} with its padding", axis.reach(), whole);
  axis.places = room / axis.stride + 1;
  if (rounds_up && (axis.places - 1) * axis.stride >= axis.length + axis.before) --axis.places;
}

/// Filling all of a tensor is one kernel, and filling only its borders is one for each.
bool fills_borders_alone(const TensorType& type, const Extents& before, const Extents& after) {
  constexpr int64_t kLeastElements = 4 << 20;
  return before.back() == 0 && after.back() == 0 && type.shape.back() != 1 &&
         product_of(type.shape).constant() >= kLeastElements;
}

/// Into a padded image, a transpose goes line by line. For a large input of short lines, a transpose of whole
/// planes and then a copy are faster.
Term with_channels_last(Term x) {
  constexpr int64_t kLeastElements = 1 << 20, kShortLineBytes = 128;
  const Term view = moved_axis(x, 1, x.rank() - 1);
  const bool in_two_steps = x.primitive().kind == PrimitiveKind::Input &&
                            product_of(x.shape()).constant() >= kLeastElements &&
                            fixed_length(x, x.rank() - 1) * size_of(x.element()) < kShortLineBytes;
  return in_two_steps ? in_memory(view) : view;
}

}  // namespace

int64_t fixed_length(Term x, int axis) {
  const Extent length = x.shape()[axis];
  if (!length.constant())
    fail_over({length},
              fmt::format("it needs to know the length of axis {} of {}", axis, to_string(x.shape())));
  if (length.constant() > INT32_MAX)
    fail("axis {} of {} is longer than {}", axis, to_string(x.shape()), INT32_MAX);
  return length.evaluate({});
}

std::vector<int64_t> window_attribute(const Call& call, const std::string& name, size_t count,
                                      int64_t least) {
  std::vector<int64_t> values = call.has_attribute(name) ? call.integers(name) : std::vector(count, least);
  if (values.size() != count) fail("its {} must hold {} numbers, but holds {}", name, count, values.size());
  for (const int64_t value : values)
    if (value < least || value > INT32_MAX)
      fail("its {} must be from {} to {}, but holds {}", name, least, INT32_MAX, value);
  return values;
}

std::string auto_pad_of(const Call& call, const std::vector<int64_t>& pads) {
  std::string auto_pad = call.text("auto_pad", "NOTSET");
  if (auto_pad != "NOTSET" && auto_pad != "VALID" && auto_pad != "SAME_UPPER" && auto_pad != "SAME_LOWER")
    fail("its auto_pad must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, but is '{}'", auto_pad);
  if (auto_pad != "NOTSET" && std::ranges::max(pads) > 0) fail("it has both pads and auto_pad");
  return auto_pad;
}

WindowAxes window_axes(const Call& call, Term x, const std::vector<int64_t>& taps) {
  const size_t count = taps.size();
  const std::vector<int64_t> strides = window_attribute(call, "strides", count, 1);
  const std::vector<int64_t> dilations = window_attribute(call, "dilations", count, 1);
  const std::vector<int64_t> pads = window_attribute(call, "pads", 2 * count, 0);
  const std::string auto_pad = auto_pad_of(call, pads);
  WindowAxes axes;
  for (size_t i = 0; i < count; ++i) {
    if (taps[i] < 1) fail("its window is empty");
    axes.push_back({fixed_length(x, static_cast<int>(i) + 2), taps[i], strides[i], dilations[i], pads[i],
                    pads[count + i]});
    place_windows(axes.back(), auto_pad, auto_pad == "NOTSET" && call.integer("ceil_mode", 0) != 0);
  }
  return axes;
}

Term table(TensorBuilder& builder, TensorType type, const std::vector<double>& values) {
  const Element element = type.element;
  if (!values.empty() && std::ranges::count(values, values[0]) == std::ssize(values))
    return broadcast(builder.number(element, values[0]), type.shape);
  std::string bytes;
  for (const double value : values) {
    const uint64_t bits =
        encode(element, is_float(element) ? as_word(round_to(element, value)) : saturate_to(element, value));
    bytes.append(reinterpret_cast<const char*>(&bits), size_of(element));
  }
  return builder.constant({std::move(type), Contents(std::move(bytes))});
}

Term padded(Term x, const Extents& before, const Extents& after, Term fill) {
  Primitive whole{.kind = PrimitiveKind::Overlay, .type = x.primitive().type};
  Extents& shape = whole.type.shape;
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] = before[axis] + shape[axis] + after[axis];
  if (shape == x.shape()) return x;
  if (product_of(x.shape()) == 0) return broadcast(fill, shape);
  const Extents strides = dense_strides(shape);
  const auto lay = [&](Term block, const Extent& offset) {
    if (product_of(block.shape()) == 0) return;
    whole.operands.push_back(block.id);
    whole.offsets.push_back(offset);
  };
  const bool by_borders = fills_borders_alone(whole.type, before, after);
  if (!by_borders) lay(broadcast(fill, shape), 0);
  Extent start;
  for (int axis = 0; axis < x.rank(); ++axis) {
    start = start + before[axis] * strides[axis];
    if (!by_borders) continue;
    Extents border = shape;
    border[axis] = before[axis];
    lay(broadcast(fill, border), 0);
    border[axis] = after[axis];
    lay(broadcast(fill, border), (shape[axis] - after[axis]) * strides[axis]);
  }
  lay(x, start);
  return x.builder->add(std::move(whole));
}

Term windows_of(Term x, const WindowAxes& axes, Term fill, bool channels_last) {
  const int last = x.rank() - 1;
  const size_t first = channels_last ? 1 : 2;
  Extents before(x.rank()), after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const WindowAxis& axis = axes[i];
    before[first + i] = axis.before;
    after[first + i] =
        std::max<int64_t>((axis.places - 1) * axis.stride + axis.reach() - axis.before - axis.length, 0);
  }
  const Term image = padded(channels_last ? with_channels_last(x) : x, before, after, fill);
  const Extents dense = dense_strides(image.shape());
  Extents shape = x.shape(), strides{dense[0], dense[channels_last ? last : 1]};
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[2 + i] = axes[i].places;
    strides.push_back(dense[first + i] * axes[i].stride);
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    shape.emplace_back(axes[i].taps);
    strides.push_back(dense[first + i] * axes[i].dilation);
  }
  return strided(image, std::move(shape), std::move(strides));
}

Term join_taps(MapOp op, Term x, const WindowAxes& axes, Term fill,
               const std::function<Term(Term, const TapPicker&)>& term) {
  // So many taps fit in one fused kernel. A larger window is a reduction, whose tiles are smaller.
  constexpr int64_t kTapsInKernel = 16;
  constexpr int64_t kMostUnrolled = 64;
  const int rank = x.rank();
  const int count = rank - 2;
  // A tile's rows must be contiguous, and should be long.
  const bool channels_last = axes.back().stride > 1 || axes.back().places < fixed_length(x, 1);
  const Term windows = windows_of(x, axes, fill, channels_last);
  const auto settled = [&](Term sum) {
    return channels_last ? moved_axis(in_memory(moved_axis(sum, 1, rank - 1)), rank - 1, 1) : in_memory(sum);
  };
  const Extents shape = windows.shape();
  const int64_t taps = product_of(std::span(shape).last(count)).evaluate({});
  if (taps > kMostUnrolled) {
    const std::vector<int> along = axis_range(rank, rank + count);
    return settled(squeeze(reduce(op, term(windows, std::identity()), along), along));
  }
  Term sum;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Term next = term(windows, [&](Term all) {
      const Extents lengths = all.shape();
      std::vector<AxisSource> sources = same_axes(all.rank());
      for (int64_t i = 1, rest = tap; i <= count; rest /= axes.end()[-i++].taps)
        sources.end()[-i] = {.start = rest % axes.end()[-i].taps};
      return reindex(all, {lengths.begin(), lengths.end() - count}, std::move(sources));
    });
    sum = tap == 0 ? next : map(op, {tap % kTapsInKernel == 0 ? settled(sum) : sum, next});
  }
  // Otherwise each tap would be transposed by itself.
  return channels_last ? settled(sum) : sum;
}

}  // namespace ptolab::graphs
