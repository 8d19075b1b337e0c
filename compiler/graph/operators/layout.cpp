// Operators that only move elements, and those that make constants and shapes.
#include <algorithm>

#include "compiler/graph/join_columns.h"
#include "compiler/graph/operators/operator.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

Extents lengths_input(const Call& call, size_t index, std::string_view what) {
  Extents lengths = call.known_input(index, what);
  for (const Extent& length : lengths)
    if (!Extent(0).never_exceeds(length))
      fail_over({length}, fmt::format("its {} {} can hold a negative number", what, to_string(lengths)));
  return lengths;
}

Results reshaped(const Call& call) {
  const Term x = call.input(0);
  Extents shape = call.known_input(1, "shape");
  const std::string written = to_string(shape);
  Extent* open = nullptr;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool copies = shape[axis] == 0 && call.integer("allowzero", 0) == 0;
    if (copies && axis < x.shape().size()) {
      shape[axis] = x.shape()[axis];
    } else if (shape[axis] == -1 && open == nullptr) {
      open = &(shape[axis] = 1);
    } else if (copies || !Extent(0).never_exceeds(shape[axis])) {
      fail_over({shape[axis]}, fmt::format("{} is no shape for {}", written, to_string(x.shape())));
    }
  }
  if (open != nullptr) {
    const Extent rest = product_of(shape);
    const std::optional<Extent> length = rest == 0 ? std::nullopt : product_of(x.shape()).divided_by(rest);
    if (!length)
      fail_over({rest, product_of(x.shape())},
                fmt::format("no length in place of -1 gives {} as many elements as {}", written,
                            to_string(x.shape())));
    *open = *length;
  }
  return {reshape(x, shape)};
}

Results flattened(const Call& call) {
  const Term x = call.input(0);
  const int64_t written = call.integer("axis", 1);
  const int axis = written == x.rank() ? x.rank() : normal_axis(written, x.rank());
  const Extents shape = x.shape();
  return {reshape(x, {product_of(std::span(shape).first(axis)), product_of(std::span(shape).subspan(axis))})};
}

Results squeezed(const Call& call) {
  const Term x = call.input(0);
  std::optional<std::vector<int>> named = call.axes(1, x.rank());
  if (call.has_older_form && named && named->empty()) named.reset();
  std::vector<int> axes;
  for (const int axis : named.value_or(axis_range(0, x.rank()))) {
    const Extent length = x.shape()[axis];
    if (length == 1) {
      axes.push_back(axis);
    } else if (named || !length.constant()) {
      const std::string message =
          fmt::format("axis {} of {} is not known to have length 1", axis, to_string(x.shape()));
      if (named) fail_unequal({length}, {1}, message);
      fail_over({length}, message);
    }
  }
  return {squeeze(x, axes)};
}

Results unsqueezed(const Call& call) {
  Extents shape = call.input(0).shape();
  const std::vector<int64_t> written = call.constant_input(1, "axes");
  std::vector<int> axes = normal_axes(written, static_cast<int>(shape.size() + written.size()));
  std::sort(axes.begin(), axes.end());
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return {reshape(call.input(0), shape)};
}

Results transposed(const Call& call) {
  const Term x = call.input(0);
  std::vector<int> order = axis_range(0, x.rank());
  std::reverse(order.begin(), order.end());
  if (call.has_attribute("perm")) order = normal_axes(call.integers("perm"), x.rank());
  if (std::ssize(order) != x.rank()) fail("its perm has {} entries for {} axes", order.size(), x.rank());
  return {transpose(x, order)};
}

Results expanded(const Call& call) {
  return {broadcast(call.input(0), broadcast_shape(call.input(0).shape(), lengths_input(call, 1, "shape")))};
}

Results tiled(const Call& call) {
  const Term x = call.input(0);
  const Extents repeats = lengths_input(call, 1, "repeats");
  if (std::ssize(repeats) != x.rank()) fail("it has {} repeats for {} axes", repeats.size(), x.rank());
  Extents apart;
  Extents joined;
  std::vector<AxisSource> sources;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) apart.push_back(repeats[axis]);
    sources.push_back({static_cast<int>(apart.size())});
    apart.push_back(x.shape()[axis]);
    joined.push_back(repeats[axis] * apart.back());
  }
  return {reshape(reindex(x, apart, sources), joined)};
}

Term slice_of_fixed_axis(Term x, int axis, int64_t start, int64_t end, int64_t step) {
  const int64_t length = x.shape()[axis].evaluate({});
  const auto within = [&](int64_t place, int64_t low, int64_t high) {
    return std::max(low, std::min(place < 0 ? place + length : place, high));
  };
  const int64_t last = step > 0 ? length : length - 1;
  start = within(start, 0, last);
  end = within(end, step > 0 ? 0 : -1, last);
  step = std::clamp(step, -length - 1, length + 1);
  const int64_t distance = length == 0 ? 0 : std::max<int64_t>(step > 0 ? end - start : start - end, 0);
  return slice(x, axis, start, ceil_div(distance, std::abs(step)), step);
}

Term slice_of_axis(Term x, int axis, Extent start, Extent end, int64_t step) {
  if (step == 0) fail("a step must not be 0");
  const Extent length = x.shape()[axis];
  if (length.constant() && start.constant() && end.constant())
    return slice_of_fixed_axis(x, axis, start.evaluate({}), end.evaluate({}), step);
  // Exporters write the largest int32 or int64 for "to the end".
  const auto place = [&](const Extent& written) {
    const int64_t number = written.constant().value_or(0);
    return number >= INT32_MAX   ? length
           : number <= INT32_MIN ? Extent(0)
           : number < 0          ? length + written
                                 : written;
  };
  if (step == -1 && start == -1 && end.constant().value_or(0) <= INT32_MIN + 1)
    return slice(x, axis, length - 1, length, -1);
  start = place(start);
  end = place(end);
  if (step != 1 || !Extent(0).never_exceeds(start) || !start.never_exceeds(end) || !end.never_exceeds(length))
    fail_over({length, start, end},
              fmt::format("how much it takes of an axis of length {} depends on the symbols' values",
                          to_string(length)));
  return slice(x, axis, start, end - start);
}

Results sliced(const Call& call) {
  Term x = call.input(0);
  const Extents starts = call.known_input(1, "starts");
  const Extents ends = call.known_input(2, "ends");
  const std::vector<int> axes =
      call.axes(3, x.rank())
          .value_or(axis_range(0, std::min<int>(x.rank(), static_cast<int>(starts.size()))));
  const std::vector<int64_t> steps =
      call.has(4) ? call.constant_input(4, "steps") : std::vector<int64_t>(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    fail("it needs as many starts, ends and steps as axes: {}", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) x = slice_of_axis(x, axes[i], starts[i], ends[i], steps[i]);
  return {x};
}

Results split(const Call& call) {
  const Term x = call.input(0);
  const int axis = normal_axis(call.integer("axis", 0), x.rank());
  const Extent length = x.shape()[axis];
  const int64_t count = std::ssize(call.node.outputs);
  if (call.integer("num_outputs", count) != count)
    fail("its num_outputs is not the number of its outputs, {}", count);
  const bool is_stated = call.has(1) || call.has_attribute("split");
  Extents lengths =
      is_stated ? lengths_input(call, 1, "split") : Extents(count, length.divided_by(count).value_or(0));
  if (const std::optional<int64_t> total = length.constant(); total && !is_stated)
    for (int64_t i = 0, each = ceil_div(*total, count); i < count; ++i)
      lengths[i] = std::clamp<int64_t>(*total - i * each, 0, each);
  Extent start;
  Results parts;
  for (const Extent& part : lengths) {
    parts.push_back(slice(x, axis, start, part));
    start = start + part;
  }
  if (!is_stated && start != length)
    fail_over({length}, fmt::format("how an axis of length {} splits into {} depends on the symbols' values",
                                    to_string(length), count));
  if (start != length || std::ssize(parts) != count)
    fail_unequal({length, count}, {start, std::ssize(parts)},
                 fmt::format("an axis of length {} cannot be split into its {} outputs as {}",
                             to_string(length), count, to_string(lengths)));
  return parts;
}

Results shape_as_tensor(const Call& call) {
  const Extents shape = call.input(0).shape();
  const int64_t rank = std::ssize(shape);
  const auto place = [&](int64_t written) {
    return std::clamp<int64_t>(written < 0 ? written + rank : written, 0, rank);
  };
  std::vector<Term> lengths{call.builder.splat({Element::I64, {0}}, 0)};
  for (int64_t axis = place(call.integer("start", 0)); axis < place(call.integer("end", rank)); ++axis)
    lengths.push_back(reshape(call.builder.size(Element::I64, shape[axis]), {1}));
  return {concat(lengths, 0)};
}

Results constant(const Call& call) {
  if (call.node.attributes.size() != 1) fail("it needs one attribute with its value");
  const auto& [name, attribute] = *call.node.attributes.begin();
  if (attribute.tensor) return {call.builder.constant(*attribute.tensor)};
  if (name == "value" || attribute.text) fail("its attribute '{}' has a value of another sort", name);
  const Element element = name.starts_with("value_float") ? Element::F32 : Element::I64;
  std::vector<Word> values = element == Element::I64 ? call.integers(name) : std::vector<Word>{};
  if (element == Element::F32) {
    for (const double real : attribute.reals) values.push_back(as_word(real));
    for (const int64_t whole : attribute.integers) values.push_back(as_word(static_cast<float>(whole)));
  }
  std::string bytes;
  for (const Word value : values) {
    const uint64_t bits = encode(element, value);
    bytes.append(reinterpret_cast<const char*>(&bits), size_of(element));
  }
  const Term list = call.builder.constant({{element, {std::ssize(values)}}, Contents(std::move(bytes))});
  return {name.ends_with('s') ? list : reshape(list, {})};
}

Results constant_of_shape(const Call& call) {
  const Term value =
      call.has_attribute("value") ? reshape(constant(call)[0], {}) : call.builder.number(Element::F32, 0);
  return {broadcast(value, lengths_input(call, 0, "shape"))};
}

Results dropout(const Call& call) {
  if (call.has(2) && call.input(2).uniform_value() != 0 &&
      !(call.has(1) && call.input(1).uniform_value() == 0))
    fail("it drops elements at random unless its training_mode is the constant false; export for inference");
  const Term x = call.input(0);
  return {x, broadcast(call.builder.number(call.node.opset < 10 ? x.element() : Element::I1, 1), x.shape())};
}

/// Moves square blocks of an image into its channels, or back.
template <bool to_depth>
Results blocks_moved(const Call& call) {
  const Term x = call.input(0);
  const int64_t block = call.integer("blocksize");
  const std::string mode = call.text("mode", "DCR");
  if (mode != "DCR" && mode != "CRD") fail("its mode must be DCR or CRD, but is '{}'", mode);
  if (x.rank() != 4 || block < 1) fail("it needs an input with 4 axes, and a blocksize from 1 on");
  const Extents shape = x.shape();
  const auto part = [&](int axis, const Extent& divisor) {
    const std::optional<Extent> length = shape[axis].divided_by(divisor);
    if (!length)
      fail_over({shape[axis]}, fmt::format("axis {} of {} is no multiple of {}", axis, to_string(shape),
                                           to_string(divisor)));
    return *length;
  };
  if (to_depth) {
    const Term apart = reshape(x, {shape[0], shape[1], part(2, block), block, part(3, block), block});
    return {reshape(transpose(apart, {0, 3, 5, 1, 2, 4}),
                    {shape[0], shape[1] * block * block, part(2, block), part(3, block)})};
  }
  const Extent channels = part(1, Extent(block) * block);
  const Term apart =
      mode == "DCR"
          ? transpose(reshape(x, {shape[0], block, block, channels, shape[2], shape[3]}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {shape[0], channels, block, block, shape[2], shape[3]}), {0, 1, 4, 2, 5, 3});
  return {reshape(apart, {shape[0], channels, shape[2] * block, shape[3] * block})};
}

constexpr Operator kLayout[] = {
    {"Identity", 1, "", [](const Call& call) -> Results { return {call.input(0)}; }},
    {"Dropout", 3, "seed", dropout, 12, "ratio"},
    {"Reshape", 2, "allowzero", reshaped},
    {"Flatten", 1, "axis", flattened},
    {"Squeeze", 2, "", squeezed, 13, "axes"},
    {"Unsqueeze", 2, "", unsqueezed, 13, "axes"},
    {"Transpose", 1, "perm", transposed},
    {"DepthToSpace", 1, "blocksize mode", blocks_moved<false>},
    {"SpaceToDepth", 1, "blocksize", blocks_moved<true>},
    {"Expand", 2, "", expanded},
    {"Tile", 2, "", tiled},
    {"Slice", 5, "", sliced, 10, "starts ends axes"},
    {"Split", 2, "axis num_outputs", split, 13, "split"},
    {"Concat", kAnyNumber, "axis",
     [](const Call& call) -> Results {
       return {joined(call.all_inputs(), normal_axis(call.integer("axis"), call.input(0).rank()))};
     }},
    {"Shape", 1, "start end", shape_as_tensor},
    {"Size", 1, "",
     [](const Call& call) -> Results {
       return {call.builder.size(Element::I64, product_of(call.input(0).shape()))};
     }},
    {"Constant", 0, "value value_float value_floats value_int value_ints", constant},
    {"ConstantOfShape", 1, "value", constant_of_shape},
};

}  // namespace

std::span<const Operator> layout_operators() { return kLayout; }

}  // namespace ptolab::graphs
