#include "compiler/graph/attention_match.h"

#include <algorithm>

#include "compiler/graph/causal_mask.h"
#include "compiler/graph/inline_producers.h"
#include "compiler/graph/memory_order.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

/// So few would leave most rows of a product empty, unless the heads of a group are stacked.
constexpr int64_t kFewQueries = 32;
/// Of all heads together. With fewer, the copies that stack the heads cost more than they gain.
constexpr int64_t kManyKeys = 1 << 15;

/// How often the view repeats each head, as exporters spell that: a new axis, a broadcast along it, and a
/// reshape.
int64_t repeats_of_heads(Term x) {
  for (; x.primitive().kind == PrimitiveKind::Reindex || x.primitive().kind == PrimitiveKind::Reshape;
       x = x.operand(0)) {
    spend_work();
    const Primitive& inner = x.operand(0).primitive();
    if (x.primitive().kind != PrimitiveKind::Reshape || inner.kind != PrimitiveKind::Reindex ||
        inner.type.shape.size() < 3)
      continue;
    const int axis = static_cast<int>(inner.type.shape.size()) - 3;
    if (std::ranges::count(inner.sources, axis, &AxisSource::axis) == 0)
      return inner.type.shape[axis].constant().value_or(1);
  }
  return 1;
}

/// Only the first place along each batch axis that `x` is broadcast along.
Term without_repeated_batches(Term x) {
  const Primitive view = x.primitive();
  for (int axis = 0; view.kind == PrimitiveKind::Reindex && axis < x.rank() - 2; ++axis)
    if (std::ranges::count(view.sources, axis, &AxisSource::axis) == 0) x = slice(x, axis, 0, 1);
  return x;
}

/// `x` in that shape, as a view of a copy in which the last three axes are dense. The kernel then takes the
/// first two of those as the rows of one product.
Term with_dense_rows(Term x, const Extents& shape) {
  Extents own = x.shape();
  std::copy(shape.end() - 3, shape.end(), own.end() - 3);
  const auto copied = [](Term view) {
    const TensorGraph& graph = view.builder->graph;
    if (graph.primitives[storage_of(graph, view.id)].kind != PrimitiveKind::Reindex) return view;
    return view.builder->add(
        {.kind = PrimitiveKind::Map, .type = view.primitive().type, .operands = {view.id}});
  };
  if (x.shape() == own) return broadcast(copied(x), shape);
  // Merged, the repeats cannot be folded back into a broadcast.
  const Term flat = copied(reshape(broadcast(x, own), {product_of(own)}));
  return broadcast(reshape(flat, own), shape);
}

}  // namespace

Term attention_of(const AttentionMatch& match, TensorBuilder& builder) {
  const TensorType result = builder.graph.primitives[match.result].type;
  const int rank = match.q.rank();
  std::vector<Term> operands{match.q, moved_axis(match.k, rank - 1, rank - 2), match.v};
  AttentionForm form{match.scale * match.early_scale, {}, match.zeroes_empty_rows};
  form.has_wide_scores = match.q.element() == Element::F16 && !match.rounds_scores;
  // Scores of f16 are kept in f16, as in the graph. Scaled only afterwards, they could overflow.
  if (match.q.element() == Element::F16 && match.rounds_scores && match.early_scale != 1) {
    operands[0] = cast(cast(match.q, Element::F32) * match.early_scale, Element::F16);
    form.scale = match.scale;
  }
  const int64_t repeats =
      rank > 2 && rank < int{kMostAxes} ? std::max<int64_t>(repeats_of_heads(match.v), 1) : 1;
  const std::optional<Extent> groups =
      repeats > 1 ? match.q.shape()[rank - 3].divided_by(repeats) : std::nullopt;
  const std::optional<int64_t> queries = match.q.shape()[rank - 2].constant();
  const bool stacks_heads = groups && queries > 1 && queries <= kFewQueries &&
                            (product_of(match.k.shape())
                                 .divided_by(match.q.shape().back())
                                 .value()
                                 .constant()
                                 .value_or(kManyKeys) >= kManyKeys);
  // Beside a further mask a row may see no key at all, and the keys beyond the diagonal would then count.
  if (match.masks.size() == 1 && !stacks_heads)
    form.diagonal = causal_offset(builder.graph, match.masks[0].id);
  if (!form.diagonal) operands.insert(operands.end(), match.masks.begin(), match.masks.end());
  // A single query that sees every key needs no mask.
  if (form.diagonal && (operands[1].shape()[rank - 2] - 1).never_exceeds(*form.diagonal))
    form.diagonal.reset();
  // Repeated heads become an axis of their own, along which keys and values stand still.
  for (size_t i = 0; groups && i < operands.size(); ++i) {
    const auto split = [&](Term operand) {
      Extents shape = operand.shape();
      const bool is_shared = shape[rank - 3] == 1;
      shape[rank - 3] = is_shared ? 1 : repeats;
      shape.insert(shape.end() - 3, is_shared ? 1 : *groups);
      return reshape(operand, shape);
    };
    const Term whole = split(operands[i]);
    operands[i] = stacks_heads && (i == 0 || i > 2)
                      ? with_dense_rows(split(without_repeated_batches(operands[i])), whole.shape())
                      : whole;
  }
  Primitive made{
      .kind = PrimitiveKind::Attention, .type = {result.element, operands[0].shape()}, .attention = form};
  Extents& shape = made.type.shape;
  shape.back() = result.shape.back();
  made.axes = {match.query_axis == rank - 2 || stacks_heads ? static_cast<int>(shape.size()) - 2
                                                            : match.query_axis};
  std::rotate(shape.begin() + made.axes[0], shape.end() - 2, shape.end() - 1);
  for (const Term operand : operands) made.operands.push_back(operand.id);
  for (const TensorId id : match.inner) made.further_nodes.push_back(builder.graph.primitives[id].node);
  const Term attended = builder.add(std::move(made));
  if (!stacks_heads) return reshape(attended, result.shape);
  Extents heads_first = match.q.shape();
  heads_first.back() = result.shape.back();
  return moved_axis(reshape(attended, heads_first), rank - 2, match.query_axis);
}

}  // namespace ptolab::graphs
