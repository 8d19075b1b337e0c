#include "compiler/graph/fold_constants.h"

#include "compiler/graph/tensor_builder.h"

namespace ptolab::graphs {
namespace {

/// Beyond this a small model could hold the compiler up, or swell: a mask grows with the square of the
/// tokens.
FoldingLimit folding_limit_for(const TensorGraph& graph) {
  constexpr int64_t kStepsForEachByte = 8;
  FoldingLimit limit{.each = 1 << 20, .grows_with_operands = true, .left = 1 << 26};
  for (const Primitive& primitive : graph.primitives)
    if (primitive.kind == PrimitiveKind::Constant)
      limit.left += kStepsForEachByte * std::ssize(*primitive.contents.bytes);
  return limit;
}

/// What the cube core loads, and so cannot be widened on the way.
std::vector<bool> factors_of_products(const TensorGraph& graph) {
  using enum PrimitiveKind;
  std::vector<bool> is_factor(graph.primitives.size());
  for (size_t id = is_factor.size(); id-- > 0;) {
    const Primitive& primitive = graph.primitives[id];
    if (primitive.kind == MatMul ||
        (is_factor[id] && (primitive.kind == Reindex || primitive.kind == Reshape)))
      for (const TensorId operand : primitive.operands) is_factor[operand] = true;
  }
  return is_factor;
}

}  // namespace

void fold_constants(TensorGraph& graph) {
  TensorBuilder builder;
  builder.folding = folding_limit_for(graph);
  const std::vector<bool> is_factor = factors_of_products(graph);
  std::vector<TensorId> renamed;
  for (Primitive& primitive : graph.primitives) {
    for (TensorId& operand : primitive.operands) operand = renamed[operand];
    builder.origin = primitive.origin;
    builder.node = primitive.node;
    Term value = builder.add(std::move(primitive));
    if (is_factor[renamed.size()] && value.primitive().kind == PrimitiveKind::Map && value.constant_view())
      if (const auto widened = folded_value_of(value.primitive(), builder.views, builder.folding))
        value = broadcast(builder.constant(*widened), value.shape());
    renamed.push_back(value.id);
  }
  for (const TensorId output : graph.outputs) builder.graph.outputs.push_back(renamed[output]);
  graph = std::move(builder.graph);
  prune(graph);
}

}  // namespace ptolab::graphs
