#include "compiler/graph/operators/operator.h"

#include <algorithm>
#include <numeric>

namespace ptolab::graphs {
namespace {

Term typed_input(const Call& call, size_t index, bool accepted, std::string_view wanted) {
  const Term input = call.input(index);
  if (!accepted)
    fail("its input '{}' must hold {}, but is {}", call.node.inputs[index], wanted,
         to_string(input.primitive().type));
  return input;
}

const OnnxAttribute* attribute_of(const OnnxNode& node, const std::string& name, bool required) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end() && required) fail("it needs the attribute '{}'", name);
  return found == node.attributes.end() ? nullptr : &found->second;
}

}  // namespace

Term Call::input(size_t index) const {
  if (!has(index)) fail("it needs an input number {}", index + 1);
  return inputs[index].value();
}

Term Call::float_input(size_t index) const {
  return typed_input(*this, index, is_float(input(index).element()), "floats");
}

Term Call::number_input(size_t index) const {
  return typed_input(*this, index, input(index).element() != Element::I1, "numbers");
}

Term Call::bool_input(size_t index) const {
  return typed_input(*this, index, input(index).element() == Element::I1, "booleans");
}

std::vector<Term> Call::all_inputs() const {
  std::vector<Term> all{input(0)};
  while (all.size() < inputs.size()) all.push_back(input(all.size()));
  return all;
}

Extents Call::known_input(size_t index, std::string_view what) const {
  if (has_older_form) {
    const std::vector<int64_t> values = integers(std::string(what));
    return {values.begin(), values.end()};
  }
  const Term term = typed_input(*this, index, !is_float(input(index).element()), "integers");
  if (KnownValues values = term.known_values()) return tied.resolved(std::move(*values));
  fail_over(term.lengths_behind(),
            fmt::format("its {} '{}' must be known at compile time, as an initialiser or a Constant is", what,
                        node.inputs[index]));
}

std::vector<int64_t> Call::constant_input(size_t index, std::string_view what) const {
  std::vector<int64_t> values;
  for (const Extent& value : known_input(index, what)) {
    if (!value.constant())
      fail_over({value}, fmt::format("its {} '{}' must be constant, but holds {}", what, node.inputs[index],
                                     to_string(value)));
    values.push_back(value.evaluate({}));
  }
  return values;
}

void Call::use_as_indices(Term indices, const Extent& limit, std::optional<int64_t> ignored, int first,
                          int step) const {
  using enum PrimitiveKind;
  if (indices.element() != Element::I32 && indices.element() != Element::I64)
    fail("its indices must be int32 or int64, but are {}", to_string(indices.primitive().type));
  const auto keeps_every_value = [](const Term& term) {
    const Primitive& primitive = term.primitive();
    return primitive.kind == Reshape || (primitive.kind == Map && primitive.op == MapOp::Cast &&
                                         term.operand(0).element() == Element::I32);
  };
  while (keeps_every_value(indices)) indices = indices.operand(0);
  const Primitive& source = indices.primitive();
  if (source.kind == Input)
    index_uses.push_back({static_cast<int>(source.value), limit, ignored, first, step, describe(node)});
  const std::optional<int64_t> length = limit.constant();
  const std::optional<int64_t> count = product_of(source.type.shape).constant();
  if (!length || !count || (source.kind != Constant && source.kind != Splat)) return;
  for (int64_t i = first; i < (source.kind == Splat ? std::min<int64_t>(*count, step) : *count); i += step) {
    const Word index = source.kind == Splat ? source.value : source.contents.at(source.type.element, i);
    if ((index < -*length || index >= *length) && index != ignored)
      fail("its index {} lies outside an axis of length {}", index, *length);
  }
}

int64_t Call::integer(const std::string& name, std::optional<int64_t> fallback) const {
  const OnnxAttribute* attribute = attribute_of(node, name, !fallback);
  if (attribute == nullptr) return fallback.value();
  if (attribute->integers.size() != 1) fail("its attribute '{}' must be one integer", name);
  return attribute->integers[0];
}

double Call::real(const std::string& name, double fallback) const {
  const OnnxAttribute* attribute = attribute_of(node, name, false);
  if (attribute == nullptr) return fallback;
  if (attribute->reals.size() + attribute->integers.size() != 1)
    fail("its attribute '{}' must be one number", name);
  return attribute->reals.empty() ? static_cast<double>(attribute->integers[0]) : attribute->reals[0];
}

std::string Call::text(const std::string& name, const std::optional<std::string>& fallback) const {
  const OnnxAttribute* attribute = attribute_of(node, name, !fallback);
  if (attribute == nullptr) return fallback.value();
  if (!attribute->text) fail("its attribute '{}' must be a string", name);
  return *attribute->text;
}

std::vector<int64_t> Call::integers(const std::string& name) const {
  const OnnxAttribute& attribute = *attribute_of(node, name, true);
  if (!attribute.reals.empty() || attribute.text || attribute.tensor)
    fail("its attribute '{}' must hold integers", name);
  return attribute.integers;
}

std::optional<std::vector<int>> Call::axes(size_t input_index, int rank) const {
  if (has(input_index) && has_attribute("axes")) fail("it has its axes both as an input and as an attribute");
  if (has(input_index)) return normal_axes(constant_input(input_index, "axes"), rank);
  return has_attribute("axes") ? std::optional(normal_axes(integers("axes"), rank)) : std::nullopt;
}

int normal_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("it names axis {} of a tensor that has {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> normal_axes(const std::vector<int64_t>& axes, int rank) {
  std::vector<int> result;
  for (const int64_t axis : axes) {
    const int normal = normal_axis(axis, rank);
    if (std::count(result.begin(), result.end(), normal) > 0) fail("it names axis {} twice", normal);
    result.push_back(normal);
  }
  return result;
}

std::vector<int> axis_range(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace ptolab::graphs
