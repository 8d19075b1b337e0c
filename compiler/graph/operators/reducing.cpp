// Reductions, scans, normalisations and losses.
#include <algorithm>

#include "compiler/graph/operators/operator.h"
#include "compiler/graph/wide_integers.h"

namespace ptolab::graphs {
namespace {

using enum MapOp;

Extent count_along(Term x, const std::vector<int>& axes) {
  Extent count = 1;
  for (const int axis : axes) count = count * x.shape()[axis];
  return count;
}

}  // namespace

std::vector<int> reduced_axes(const Call& call) {
  const int rank = call.input(0).rank();
  const std::vector<int> axes = call.axes(1, rank).value_or(std::vector<int>{});
  return axes.empty() && call.integer("noop_with_empty_axes", 0) == 0 ? axis_range(0, rank) : axes;
}

namespace {

Term mean_of(Term sum, const Extent& count) { return sum / sum.builder->size(sum.element(), count); }

template <MapOp op, bool averages = false>
Results reduction(const Call& call) {
  const Term x = op == Add ? call.number_input(0) : call.input(0);
  const std::vector<int> axes = reduced_axes(call);
  const bool widens = averages && !is_float(x.element()) && size_of(x.element()) < 4;
  Term result = reduce_on_all_cores(op, widens ? cast(x, Element::I32) : x, axes);
  if (averages) result = mean_of(result, count_along(x, axes));
  result = cast(result, x.element());
  return {call.integer("keepdims", 1) != 0 ? result : squeeze(result, axes)};
}

Results cumulative_sum(const Call& call) {
  const Term x = call.number_input(0);
  const std::vector<int64_t> axis = call.constant_input(1, "axis");
  if (axis.size() != 1) fail("it needs one axis, but has {}", axis.size());
  const int along = normal_axis(axis[0], x.rank());
  const auto sums = [&](Term terms) {
    return scan_on_all_cores(terms, along, call.integer("exclusive", 0) != 0,
                             call.integer("reverse", 0) != 0);
  };
  if (is_wide_integer(x.element())) return {sum_in_digits(x, x.shape()[along], sums)};
  return {cast(sums(cast(x, is_float(x.element()) ? Element::F32 : Element::I32)), x.element())};
}

/// What softmax and its kin share, in f32.
struct Exponentials {
  Exponentials(Term x, const std::vector<int>& axes)
      : largest(reduce(Max, cast(x, Element::F32), axes)),
        shifted(cast(x, Element::F32) - largest),
        values(map(Exp, {shifted})),
        total(reduce(Add, values, axes)) {}

  Term largest, shifted, values, total;
};

template <bool logarithmic>
Results softmax(const Call& call) {
  const Term x = call.float_input(0);
  // Before opset 13, all axes from `axis` on are taken together.
  const bool flattens = call.node.opset < 13;
  const int axis = normal_axis(call.integer("axis", flattens ? 1 : -1), x.rank());
  const Exponentials e(x, axis_range(axis, flattens ? x.rank() : axis + 1));
  return {cast(logarithmic ? e.shifted - map(Log, {e.total}) : e.values / e.total, x.element())};
}

std::vector<int> normalised_axes(const Call& call) {
  const int rank = call.input(0).rank();
  return axis_range(normal_axis(call.integer("axis", -1), rank), rank);
}

Term inverse_root_mean_square(const Call& call, Term x) {
  const std::vector<int> axes = normalised_axes(call);
  return 1.0 /
         map(Sqrt, {mean_of(reduce(Add, x * x, axes), count_along(x, axes)) + call.real("epsilon", 1e-5)});
}

Term as_wide_as(const Call& call, size_t index, Term x) {
  return broadcast(cast(call.float_input(index), Element::F32), x.shape());
}

Results layer_normalisation(const Call& call) {
  const Term x = cast(call.float_input(0), Element::F32);
  const std::vector<int> axes = normalised_axes(call);
  const Term mean = mean_of(reduce(Add, x, axes), count_along(x, axes));
  const Term scale = inverse_root_mean_square(call, x - mean);
  Term y = (x - mean) * scale * as_wide_as(call, 1, x);
  if (call.has(2)) y = y + as_wide_as(call, 2, x);
  const Element stash = element_of_onnx_type(call.integer("stash_type", 1), "its stash_type");
  return {cast(y, call.input(0).element()), cast(mean, stash), cast(scale, stash)};
}

Results rms_normalisation(const Call& call) {
  const Term x = cast(call.float_input(0), Element::F32);
  return {cast(x * inverse_root_mean_square(call, x) * as_wide_as(call, 1, x), call.input(1).element())};
}

std::optional<Word> ignored_label(const Call& call) {
  return call.has_attribute("ignore_index") ? std::optional(call.integer("ignore_index")) : std::nullopt;
}

/// The labels of a loss, with an axis of length 1 where the scores have their classes.
Term labels_of(const Call& call) {
  Extents shape = call.float_input(0).shape();
  const Term labels = call.input(1);
  if (shape.size() < 2) fail("its scores need at least 2 axes, but have {}", shape.size());
  call.use_as_indices(labels, shape[1], ignored_label(call));
  shape[1] = 1;
  if (const Extents wanted = squeeze(broadcast(like(labels, 0), shape), {1}).shape();
      wanted != labels.shape())
    fail_unequal(wanted, labels.shape(),
                 fmt::format("its labels, {}, must have the shape of its scores, {}, without axis 1",
                             to_string(labels.shape()), to_string(call.input(0).shape())));
  return reshape(labels, shape);
}

/// Weighs, masks and reduces the loss of each label.
Term total_loss(const Call& call, Term labels, Term losses) {
  const Term scores = call.input(0);
  Term weights = broadcast(like(losses, 1), labels.shape());
  if (call.has(2)) {
    Extents shape(scores.rank(), 1);
    shape[1] = scores.shape()[1];
    const Term by_class = broadcast(reshape(call.float_input(2), shape), scores.shape());
    weights = cast(gather_elements(by_class, labels, 1, ignored_label(call)), Element::F32);
    losses = losses * weights;
  }
  if (const std::optional<Word> label = ignored_label(call)) {
    const Term ignored = call.builder.splat({Element::I64}, *label);
    const Term wide = cast(labels, Element::I64);
    losses = map(IfEqual, {wide, ignored, like(losses, 0), losses});
    weights = map(IfEqual, {wide, ignored, like(losses, 0), weights});
  }
  const std::string how = call.text("reduction", "mean");
  if (how == "none") return cast(squeeze(losses, {1}), scores.element());
  if (how != "sum" && how != "mean") fail("its reduction must be none, sum or mean, but is '{}'", how);
  const std::vector<int> all = axis_range(0, scores.rank());
  Term total = reduce(Add, losses, all);
  if (how == "mean")
    total = weights.uniform_value() ? mean_of(total, count_along(labels, all))
                                    : total / reduce(Add, weights, all);
  return cast(reshape(total, {}), scores.element());
}

Results cross_entropy(const Call& call) {
  const Term labels = labels_of(call);
  const Term scores = call.input(0);
  const Exponentials e(scores, {1});
  const Term log_total = map(Log, {e.total});
  const Term chosen = cast(gather_elements(scores, labels, 1, ignored_label(call)), Element::F32);
  return {total_loss(call, labels, log_total - (chosen - e.largest)),
          cast(e.shifted - log_total, scores.element())};
}

Results negative_log_likelihood(const Call& call) {
  const Term labels = labels_of(call);
  return {total_loss(
      call, labels,
      map(Neg, {cast(gather_elements(call.input(0), labels, 1, ignored_label(call)), Element::F32)}))};
}

constexpr Operator kReducing[] = {
    {"ReduceSum", 2, kOfReductions, reduction<Add>},
    {"ReduceMean", 2, kOfReductions, reduction<Add, true>},
    {"ReduceMax", 2, kOfReductions, reduction<Max>},
    {"ReduceMin", 2, kOfReductions, reduction<Min>},
    {"CumSum", 2, "exclusive reverse", cumulative_sum},
    {"Softmax", 1, "axis", softmax<false>},
    {"LogSoftmax", 1, "axis", softmax<true>},
    {"LayerNormalization", 3, "axis epsilon stash_type", layer_normalisation},
    {"RMSNormalization", 2, "axis epsilon stash_type", rms_normalisation},
    {"SoftmaxCrossEntropyLoss", 3, "ignore_index reduction", cross_entropy},
    {"NegativeLogLikelihoodLoss", 3, "ignore_index reduction", negative_log_likelihood},
};

}  // namespace

std::span<const Operator> reducing_operators() { return kReducing; }

}  // namespace ptolab::graphs
