#include "compiler/graph/tensor_ir.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

bool is_well_formed(const Primitive& primitive, const std::vector<TensorType>& operands) {
  using enum PrimitiveKind;
  const auto& [element, shape] = primitive.type;
  if (primitive.kind <= Size) return operands.empty();
  if (operands.empty()) return false;
  const auto shaped_from = [&](size_t first, const Extents& wanted) {
    return std::all_of(operands.begin() + static_cast<ptrdiff_t>(first), operands.end(),
                       [&](const TensorType& type) { return type.shape == wanted; });
  };
  if (primitive.kind == Map)
    return operands.size() == arity_of(primitive.op) && shaped_from(0, shape) &&
           (primitive.op == MapOp::Cast || operands.back().element == element) &&
           (operands.size() < 2 || operands[0].element == operands[1].element);
  if (primitive.kind == MatMul)
    return operands.size() == 2 && operands[0].element == operands[1].element && shape.size() >= 2 &&
           operands[0].shape.size() == shape.size() && operands[1].shape.size() == shape.size() &&
           operands[0].shape.back() == operands[1].shape[shape.size() - 2] &&
           operands[1].shape.back() == shape.back();
  const Extents& first = operands[0].shape;
  if (primitive.kind == Attention)
    return operands.size() >= 3 && primitive.axes.size() == 1 && first.size() >= 2 &&
           first.size() == shape.size() && std::ranges::all_of(operands, [&](const TensorType& type) {
             return type.shape.size() == first.size() &&
                    std::equal(first.begin(), first.end() - 2, type.shape.begin());
           });
  if (operands[0].element != element) return false;
  switch (primitive.kind) {
    case Reshape: return product_of(first) == product_of(shape);
    case Strided: return primitive.strides.size() == shape.size();
    case Overlay: return primitive.offsets.size() == operands.size() && first.size() == shape.size();
    case Reindex:
    case Gather:
      return primitive.sources.size() == first.size() && operands.size() == 1 + primitive.axes.size() &&
             shaped_from(1, shape);
    case Scatter:
      return first == shape && primitive.sources.size() == first.size() &&
             operands.size() == 2 + primitive.axes.size() && shaped_from(1, operands[1].shape);
    default: return first.size() == shape.size() && !primitive.axes.empty();
  }
}

}  // namespace

Extents dense_strides(const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::string number_text(Element element, Word value) {
  return is_float(element) ? fmt::format("{}", static_cast<float>(as_real(value))) : std::to_string(value);
}

void prune(TensorGraph& graph) {
  constexpr TensorId kUnseen = -1;
  std::vector<TensorId> renamed(graph.primitives.size(), kUnseen);
  std::vector<Primitive> kept;
  // A stack of our own, since a chain of primitives can be longer than the machine's stack is deep.
  std::vector<TensorId> pending(graph.outputs.rbegin(), graph.outputs.rend());
  while (!pending.empty()) {
    const TensorId id = pending.back();
    std::vector<TensorId>& operands = graph.primitives[id].operands;
    spend_work(1 + std::ssize(operands));
    const size_t waiting = pending.size();
    if (renamed[id] == kUnseen)
      std::copy_if(operands.rbegin(), operands.rend(), std::back_inserter(pending),
                   [&](TensorId operand) { return renamed[operand] == kUnseen; });
    if (pending.size() > waiting) continue;
    pending.pop_back();
    if (renamed[id] != kUnseen) continue;
    for (TensorId& operand : operands) operand = renamed[operand];
    renamed[id] = static_cast<TensorId>(kept.size());
    kept.push_back(std::move(graph.primitives[id]));
  }
  graph.primitives = std::move(kept);
  for (TensorId& output : graph.outputs) output = renamed[output];
}

void verify(const TensorGraph& graph) {
  for (TensorId id = 0; id < std::ssize(graph.primitives); ++id) {
    const Primitive& primitive = graph.primitives[id];
    std::vector<TensorType> operands;
    for (const TensorId operand : primitive.operands)
      if (operand >= 0 && operand < id) operands.push_back(graph.primitives[operand].type);
    if (operands.size() != primitive.operands.size() || !is_well_formed(primitive, operands))
      throw InternalError(
          fmt::format("malformed primitive from {}: %{} = {}", primitive.origin, id, to_string(primitive)));
  }
}

std::string to_string(const AttentionForm& form) {
  return fmt::format("scaled by {}{}{}{}", form.scale,
                     form.diagonal ? " up to the diagonal " + to_string(*form.diagonal) : "",
                     form.zeroes_empty_rows ? " with empty rows as zeros" : "",
                     form.has_wide_scores ? " with scores in f32" : "");
}

std::string to_string(const Primitive& primitive) {
  using enum PrimitiveKind;
  const PrimitiveKind kind = primitive.kind;
  std::string text(kind == Map ? kMapOpNames[primitive.op] : kPrimitiveNames[kind]);
  if (kind == Reduce || kind == Scatter) text += fmt::format(" {}", kMapOpNames[primitive.op]);
  if (kind == Input) text += fmt::format(" {}", primitive.value);
  if (kind == Constant) text += " #" + primitive.contents.hash;
  if (kind == Splat) text += " " + number_text(primitive.type.element, primitive.value);
  if (kind == Attention) text += " " + to_string(primitive.attention);
  if (kind == Size) text += " " + to_string(primitive.size);
  if (!primitive.operands.empty()) text += fmt::format(" %{}", fmt::join(primitive.operands, ", %"));
  std::vector<std::string> places;
  for (const auto& [axis, start, step] : primitive.sources)
    places.push_back(to_string(axis < 0 ? start : start + Extent::symbol(fmt::format("${}", axis)) * step));
  if (!places.empty()) text += fmt::format(" at ({})", fmt::join(places, ", "));
  if (!primitive.axes.empty()) text += fmt::format(" along {}", fmt::join(primitive.axes, ","));
  if (kind == Strided) text += " by " + to_string(primitive.strides);
  if (kind == Overlay) text += " at " + to_string(primitive.offsets);
  if (primitive.ignored) text += fmt::format(" ignoring {}", *primitive.ignored);
  return fmt::format("{}{}{} : {}", text, primitive.exclusive ? " exclusive" : "",
                     primitive.reverse ? " reverse" : "", to_string(primitive.type));
}

std::string to_string(const TensorGraph& graph) {
  std::string text;
  for (size_t id = 0; id < graph.primitives.size(); ++id)
    text +=
        fmt::format("%{} = {}  // {}\n", id, to_string(graph.primitives[id]), graph.primitives[id].origin);
  return text + fmt::format("outputs %{}\n", fmt::join(graph.outputs, ", %"));
}

}  // namespace ptolab::graphs
