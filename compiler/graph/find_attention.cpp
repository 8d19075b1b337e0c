#include "compiler/graph/find_attention.h"

#include <algorithm>
#include <cmath>

#include "compiler/graph/attention_match.h"
#include "compiler/graph/memory_order.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

/// The cube core holds a whole head in L0.
constexpr int64_t kLargestHead = 512;
constexpr size_t kMostMasks = 3;

bool is_map(Term x, MapOp op) { return x.primitive().kind == PrimitiveKind::Map && x.primitive().op == op; }

class AttentionMatcher {
 public:
  explicit AttentionMatcher(const std::vector<std::vector<TensorId>>& users) : users_(users) {}

  std::optional<AttentionMatch> run(Term product) {
    const int rank = product.rank();
    match_.v = product.operand(1);
    const Element element = match_.v.element();
    if (!is_float(element) || std::ranges::count(product.shape(), 0) > 0) return {};
    const std::optional<Term> scores = input_of_softmax(without_nan(without_casts(product.operand(0))));
    if (!scores || scores->rank() != rank || !take_scores(*scores, 0)) return {};
    match_.q = without_scale(match_.q);
    match_.k = without_scale(match_.k);
    // A product takes factors as they were before they were widened.
    if (element == Element::F32 && is_float(match_.q.element()))
      for (Term* factor : {&match_.q, &match_.k}) *factor = cast(*factor, element);
    const auto is_head = [](const Extent& size) {
      return size.constant() > 0 && size.constant() <= kLargestHead;
    };
    if (match_.q.element() != element || match_.k.element() != element || !is_head(match_.q.shape().back()) ||
        !is_head(match_.v.shape().back()) || match_.masks.size() > kMostMasks ||
        !std::isnormal(match_.scale * match_.early_scale))
      return {};
    take_result(product, element);
    // An inner value that something else reads would have to be computed anyway.
    for (const TensorId id : match_.inner)
      for (const TensorId user : users_[id])
        if (user != match_.result && !match_.inner.contains(user)) return {};
    return match_;
  }

 private:
  Term inside(Term x, int operand = 0) {
    spend_work();
    match_.inner.insert(x.id);
    return x.operand(operand);
  }

  Term without_casts(Term x) {
    while ((is_map(x, MapOp::Cast) && is_float(x.operand(0).element())) || is_map(x, MapOp::Copy)) {
      if (x.operand(0).primitive().kind == PrimitiveKind::MatMul)
        match_.rounds_scores = x.element() == Element::F16;
      x = inside(x);
    }
    return x;
  }

  /// Exporters turn a row whose keys are all masked into zeros, by `p == p ? p : 0`.
  Term without_nan(Term x) {
    if (!is_map(x, MapOp::IfEqual) || x.operand(3).uniform_value() != 0) return x;
    const Term weights = without_casts(x.operand(2));
    if (without_casts(x.operand(0)).id != weights.id || without_casts(x.operand(1)).id != weights.id)
      return x;
    match_.zeroes_empty_rows = true;
    match_.inner.insert(x.id);
    return weights;
  }

  /// Whether `spread` is `op` of `x` along the last axis, broadcast back.
  bool is_row_reduction(Term spread, MapOp op, Term x) {
    if (spread.primitive().kind != PrimitiveKind::Reindex) return false;
    const Term reduced = inside(spread);
    const std::vector<AxisSource>& sources = spread.primitive().sources;
    for (int axis = 0; axis + 1 < std::ssize(sources); ++axis)
      if (sources[axis].start != 0 ||
          (reduced.shape()[axis] != 1 && (sources[axis].axis != axis || sources[axis].step != 1)))
        return false;
    const Primitive& reduction = reduced.primitive();
    return reduction.kind == PrimitiveKind::Reduce && reduction.op == op &&
           reduction.axes == std::vector{x.rank() - 1} && inside(reduced).id == x.id;
  }

  std::optional<Term> input_of_softmax(Term x) {
    if (!is_map(x, MapOp::Div)) return {};
    const Term exponentials = inside(x);
    if (!is_map(exponentials, MapOp::Exp) || !is_row_reduction(x.operand(1), MapOp::Add, exponentials))
      return {};
    const Term shifted = inside(exponentials);
    if (!is_map(shifted, MapOp::Sub) || !is_row_reduction(shifted.operand(1), MapOp::Max, inside(shifted)))
      return {};
    return shifted.operand(0);
  }

  /// The operand that a constant multiplies or divides, and the factor.
  static std::optional<std::pair<int, double>> scaling_of(Term x) {
    if (!is_map(x, MapOp::Mul) && !is_map(x, MapOp::Div)) return {};
    if (const std::optional<double> factor = x.operand(1).uniform_value())
      return std::pair(0, is_map(x, MapOp::Div) ? 1 / *factor : *factor);
    const std::optional<double> factor = is_map(x, MapOp::Mul) ? x.operand(0).uniform_value() : std::nullopt;
    return factor ? std::optional(std::pair(1, *factor)) : std::nullopt;
  }

  /// Follows sums, and below those factors, down to the product of queries and keys.
  bool take_scores(Term x, size_t sums) {
    x = without_casts(x);
    if (is_map(x, MapOp::Add) && sums < kMostMasks) {
      const AttentionMatch before = match_;
      for (const int side : {0, 1}) {
        match_ = before;
        if (x.operand(1 - side).uniform_value() != 0) match_.masks.push_back(x.operand(1 - side));
        if (take_scores(inside(x, side), sums + 1)) return true;
      }
      return false;
    }
    for (auto scaling = scaling_of(x); scaling; scaling = scaling_of(x)) {
      match_.scale *= scaling->second;
      x = without_casts(inside(x, scaling->first));
    }
    if (x.primitive().kind != PrimitiveKind::MatMul) return false;
    match_.q = inside(x);
    match_.k = x.operand(1);
    return true;
  }

  /// The scaled tensor may have other users, so it is no inner value.
  Term without_scale(Term x) {
    const std::optional<std::pair<int, double>> scaling = scaling_of(x);
    if (!scaling) return x;
    match_.early_scale *= scaling->second;
    return x.operand(scaling->first);
  }

  /// Takes in the narrowing of the result, and a transpose that only moves its queries ahead of batch axes.
  void take_result(Term product, Element element) {
    const int rank = product.rank();
    match_.query_axis = rank - 2;
    Term result = product;
    const auto only_user = [&]() -> std::optional<Term> {
      const std::vector<TensorId>& users = users_[result.id];
      return users.size() == 1 && users[0] >= 0 ? std::optional(Term{result.builder, users[0]})
                                                : std::nullopt;
    };
    if (const std::optional<Term> user = only_user();
        user && is_map(*user, MapOp::Cast) && user->element() == element)
      match_.inner.insert(std::exchange(result, *user).id);
    const std::optional<Term> user = only_user();
    for (int axis = 0; user && user->primitive().kind == PrimitiveKind::Reindex && axis < rank - 2; ++axis) {
      if (to_string(moved_axis(result, rank - 2, axis).primitive()) != to_string(user->primitive())) continue;
      match_.inner.insert(std::exchange(result, *user).id);
      match_.query_axis = axis;
      break;
    }
    match_.result = result.id;
  }

  const std::vector<std::vector<TensorId>>& users_;
  AttentionMatch match_;
};

}  // namespace

void find_attention(TensorGraph& graph) {
  const auto count = static_cast<TensorId>(graph.primitives.size());
  constexpr TensorId kOutside = -1;
  std::vector<std::vector<TensorId>> users(count);
  for (TensorId id = 0; id < count; ++id)
    for (const TensorId operand : graph.primitives[id].operands) users[operand].push_back(id);
  for (const TensorId output : graph.outputs) users[output].push_back(kOutside);

  TensorBuilder builder(std::move(graph));
  builder.origin = "Attention";
  std::map<TensorId, TensorId> replaced;
  for (TensorId id = 0; id < count; ++id) {
    if (builder.graph.primitives[id].kind != PrimitiveKind::MatMul) continue;
    const std::optional<AttentionMatch> match = AttentionMatcher(users).run({&builder, id});
    if (!match) continue;
    builder.node = builder.graph.primitives[match->result].node;
    replaced[match->result] = attention_of(*match, builder).id;
  }
  graph = std::move(builder.graph);
  const auto replace = [&](TensorId& id) { id = replaced.contains(id) ? replaced[id] : id; };
  std::ranges::for_each(graph.outputs, replace);
  for (Primitive& primitive : graph.primitives) std::ranges::for_each(primitive.operands, replace);
  for (Primitive& primitive : graph.primitives)
    while (primitive.kind == PrimitiveKind::Reshape &&
           graph.primitives[primitive.operands[0]].kind == PrimitiveKind::Reshape)
      primitive.operands = graph.primitives[primitive.operands[0]].operands;
  prune(graph);
}

}  // namespace ptolab::graphs
