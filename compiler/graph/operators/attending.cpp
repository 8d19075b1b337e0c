// ONNX's Attention, spelt out as exporters do. The tensor stage then finds it again, and makes it one kernel.
#include <cmath>
#include <limits>

#include "compiler/graph/operators/operator.h"

namespace ptolab::graphs {
namespace {

/// As [batch, heads, tokens, size].
Term by_head(const Call& call, size_t index, const std::string& heads_attribute) {
  const Term x = call.float_input(index);
  if (x.rank() != call.input(0).rank() || (x.rank() != 3 && x.rank() != 4))
    fail("its Q, K and V must all have 3 axes or all 4, but one is {}", to_string(x.primitive().type));
  if (x.rank() == 4) return x;
  const int64_t heads = call.integer(heads_attribute);
  const std::optional<Extent> size = heads > 0 ? x.shape()[2].divided_by(heads) : std::nullopt;
  if (!size)
    fail("its {} of {} does not divide the last axis of {}", heads_attribute, heads, to_string(x.shape()));
  return transpose(reshape(x, {x.shape()[0], x.shape()[1], heads, *size}), {0, 2, 1, 3});
}

Term for_each_query_head(Term x, const Extent& heads) {
  const Extents shape = x.shape();
  const std::optional<Extent> repeats = heads.divided_by(shape[1]);
  if (!repeats)
    fail("its {} query heads are no multiple of its {} heads of keys and values", to_string(heads),
         to_string(shape[1]));
  const Term grouped = broadcast(reshape(x, {shape[0], shape[1], 1, shape[2], shape[3]}),
                                 {shape[0], shape[1], *repeats, shape[2], shape[3]});
  return reshape(grouped, {shape[0], heads, shape[2], shape[3]});
}

Term with_attention_masks(const Call& call, Term scores, const Extent& past) {
  const Extents shape = scores.shape();
  const Term seen = like(scores, 0), hidden = like(scores, -std::numeric_limits<double>::infinity());
  if (call.has(3)) {
    Term mask = call.input(3);
    if (mask.element() == Element::I1) {
      const Term number = cast(mask, Element::F16);
      mask = map(MapOp::IfEqual, {number, like(number, 0), hidden, seen});
    }
    scores = scores + broadcast(cast(mask, scores.element()), shape);
  }
  if (call.integer("is_causal", 0) == 0) return scores;
  const Extents matrix{shape[2], shape[3]};
  const Term last_seen = positions_along(call.builder, matrix, 0) + call.builder.size(Element::I32, past);
  return scores +
         map(MapOp::IfLessEqual, {positions_along(call.builder, matrix, 1), last_seen, seen, hidden});
}

Results attention(const Call& call) {
  const Term q = by_head(call, 0, "q_num_heads");
  Term k = by_head(call, 1, "kv_num_heads"), v = by_head(call, 2, "kv_num_heads");
  if (call.has(4) != call.has(5)) fail("it needs past_key and past_value together");
  for (size_t index = 4; call.has(index); ++index)
    if (call.input(index).rank() != 4)
      fail("its past must have 4 axes, but is {}", to_string(call.input(index).shape()));
  const Extent past = call.has(4) ? call.input(4).shape()[2] : Extent(0);
  if (call.has(4)) std::tie(k, v) = std::pair(concat({call.input(4), k}, 2), concat({call.input(5), v}, 2));
  const Extents shape = q.shape();
  if (!call.has_attribute("scale") && !shape[3].constant())
    fail_over({shape[3]}, "it needs a scale, or heads of a fixed size");
  const double scale =
      call.real("scale", 1 / std::sqrt(static_cast<double>(shape[3].constant().value_or(1))));
  const double cap = call.real("softcap", 0);
  const int64_t shown = call.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) fail("its qk_matmul_output_mode must be from 0 to 3, but is {}", shown);

  const auto scaled = [&](Term x) { return cast(cast(x, Element::F32) * scale, x.element()); };
  // The operator scales before it multiplies, so that scores of f16 do not overflow.
  const Term keys = transpose(for_each_query_head(k, shape[1]), {0, 1, 3, 2});
  const Term product = q.element() == Element::F16 ? matmul(scaled(q), keys) : scaled(matmul(q, keys));
  const Term capped =
      cap > 0 ? cast(hyperbolic_tangent(cast(product, Element::F32) * (1 / cap)) * cap, q.element())
              : product;
  const Term masked = with_attention_masks(call, capped, past);
  const Term wide = cast(masked, Element::F32);
  const Term exponentials = map(MapOp::Exp, {wide - reduce(MapOp::Max, wide, {3})});
  Term weights = cast(exponentials / reduce(MapOp::Add, exponentials, {3}), q.element());
  if (call.has(3)) weights = map(MapOp::IfEqual, {weights, weights, weights, like(weights, 0)});
  Term result = cast(matmul(cast(weights, v.element()), for_each_query_head(v, shape[1])), q.element());
  if (call.input(0).rank() == 3)
    result = reshape(transpose(result, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * v.shape()[3]});
  return {result, k, v, std::array{product, capped, masked, weights}.at(shown)};
}

// The softmax is always in f32, so `softmax_precision` asks for no more than it gets.
constexpr Operator kAttending[] = {
    {"Attention", 6,
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision", attention},
};

}  // namespace

std::span<const Operator> attending_operators() { return kAttending; }

}  // namespace ptolab::graphs
