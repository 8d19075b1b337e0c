// Normalisations by channel or by norm, and the reductions that are formulas in others.
#include <limits>

#include "compiler/graph/operators/operator.h"

namespace ptolab::graphs {
namespace {

using enum MapOp;

/// The median of the first, the middle and the last element along `axes`, which one outlier does not move.
Term typical_element(Term x, const std::vector<int>& axes) {
  std::array<Term, 3> three{x, x, x};
  for (int i = 0; i < 3; ++i)
    for (const int axis : axes)
      three[i] = slice(three[i], axis, (x.shape()[axis].evaluate({}) - 1) * i / 2, 1);
  const auto& [a, b, c] = three;
  return map(Max, {map(Min, {a, b}), map(Min, {map(Max, {a, b}), c})});
}

struct Moments {
  Moments(Term x, const std::vector<int>& axes) {
    constexpr int64_t kBeyondATile = 1 << 15;
    Extent count = 1;
    for (const int axis : axes) count = count * x.shape()[axis];
    const Term divisor = x.builder->size(x.element(), count);
    const int64_t length = count.constant().value_or(0);
    if (length < kBeyondATile) {
      mean = reduce(Add, x, axes) / divisor;
      variance = reduce(Add, (x - mean) * (x - mean), axes) / divisor;
      return;
    }
    // Few long sums would leave cores idle, so the last axis is summed first, in a kernel of its own.
    // With many elements, even an uneven share of the results costs more than the further kernels do.
    const int64_t elements = product_of(x.shape()).constant().value_or(INT64_MAX);
    const bool are_few = elements / length < (elements < 1 << 22 ? 24 : 96);
    const auto average = [&](Term terms) {
      return (are_few ? reduce(Add, reduce_on_all_cores(Add, terms, {axes.back()}),
                               {axes.begin(), axes.end() - 1})
                      : reduce(Add, terms, axes)) /
             divisor;
    };
    // One sweep gives both sums. Taken about a typical element, they cancel little.
    const Term shift = typical_element(x, axes);
    const Term offset = average(x - shift);
    mean = shift + offset;
    variance = map(Max, {average((x - shift) * (x - shift)) - offset * offset, like(x, 0)});
  }

  Term mean, variance;
};

Term inverse_deviation(const Call& call, Term variance) {
  return 1.0 / map(Sqrt, {variance + call.real("epsilon", 1e-5)});
}

Term input_with_channels(const Call& call) {
  const Term x = call.float_input(0);
  if (x.rank() < 2) fail("its input needs an axis of channels, but is {}", to_string(x.primitive().type));
  return x;
}

/// An input that is a list, in f32 and in a shape that broadcasts.
Term channel_list(const Call& call, size_t index, const Extents& shape) {
  const Term list = call.float_input(index);
  if (const Extents wanted{product_of(shape)}; list.shape() != wanted)
    fail_unequal(wanted, list.shape(),
                 fmt::format("its input '{}' must have the shape {}, but has {}", call.node.inputs[index],
                             to_string(wanted), to_string(list.shape())));
  return reshape(cast(list, Element::F32), shape);
}

/// As [batch, channels, all other axes].
Term by_channel(Term x) {
  const Extents shape = x.shape();
  return cast(reshape(x, {shape[0], shape[1], product_of(std::span(shape).subspan(2))}), Element::F32);
}

Results batch_normalisation(const Call& call) {
  if (call.integer("spatial", 1) != 1) fail("only spatial = 1 is supported");
  const Term input = input_with_channels(call);
  const Term x = cast(input, Element::F32);
  Extents channels(x.rank() - 1, 1);
  channels[0] = x.shape()[1];
  const auto list = [&](size_t index) { return channel_list(call, index, channels); };
  const auto normalised = [&](Term mean, Term variance) {
    return cast((x - mean) * (list(1) * inverse_deviation(call, variance)) + list(2), input.element());
  };
  if (call.integer("training_mode", 0) == 0) return {normalised(list(3), list(4))};
  std::vector<int> axes = axis_range(1, x.rank());
  axes[0] = 0;
  const Moments now(x, axes);
  const double momentum = call.real("momentum", 0.9);
  const auto running = [&](size_t index, Term value) {
    return cast(reshape(list(index) * momentum + value * (1 - momentum), {channels[0]}),
                call.input(index).element());
  };
  return {normalised(now.mean, now.variance), running(3, now.mean), running(4, now.variance)};
}

Results instance_normalisation(const Call& call) {
  const Term input = input_with_channels(call);
  const Term x = by_channel(input);
  const Extents channels{x.shape()[1], 1};
  const Moments moments(x, {2});
  const Term scale = inverse_deviation(call, moments.variance) * channel_list(call, 1, channels);
  const Term y = (x - moments.mean) * scale + channel_list(call, 2, channels);
  return {reshape(cast(y, input.element()), input.shape())};
}

Results group_normalisation(const Call& call) {
  const Term input = input_with_channels(call);
  const Extents shape = by_channel(input).shape();
  const int64_t groups = call.integer("num_groups");
  const std::optional<Extent> each = groups > 0 ? shape[1].divided_by(groups) : std::nullopt;
  if (!each)
    fail_over({shape[1]}, fmt::format("{} channels do not make {} groups", to_string(shape[1]), groups));
  const Term x = cast(reshape(input, {shape[0], groups, *each, shape[2]}), Element::F32);
  // Before opset 21 there is one scale for each group.
  const Extents channels{groups, call.node.opset < 21 ? 1 : *each, 1};
  const Moments moments(x, {2, 3});
  const Term scale = inverse_deviation(call, moments.variance) * channel_list(call, 1, channels);
  const Term y = (x - moments.mean) * scale + channel_list(call, 2, channels);
  return {reshape(cast(y, input.element()), input.shape())};
}

Results mean_variance_normalisation(const Call& call) {
  const Term x = cast(call.float_input(0), Element::F32);
  const Moments moments(
      x, normal_axes(call.has_attribute("axes") ? call.integers("axes") : std::vector<int64_t>{0, 2, 3},
                     x.rank()));
  return {cast((x - moments.mean) / (map(Sqrt, {moments.variance}) + 1e-9), call.input(0).element())};
}

Term sum_of_sizes(Term x, const std::vector<int>& axes) {
  return reduce_on_all_cores(Add, map(Abs, {x}), axes);
}
Term sum_of_squares(Term x, const std::vector<int>& axes) { return reduce_on_all_cores(Add, x * x, axes); }
Term product_along(Term x, const std::vector<int>& axes) { return reduce(Mul, x, axes); }

Term euclidean_norm(Term x, const std::vector<int>& axes) {
  return map(Sqrt, {sum_of_squares(cast(x, Element::F32), axes)});
}

Term log_of_sum(Term x, const std::vector<int>& axes) {
  return map(Log, {reduce_on_all_cores(Add, cast(x, Element::F32), axes)});
}

Term log_sum_exp(Term x, const std::vector<int>& axes) {
  constexpr double kLargestFloat = std::numeric_limits<float>::max();
  x = cast(x, Element::F32);
  // An infinite shift would meet itself.
  const Term shift = map(
      Max, {map(Min, {reduce_on_all_cores(Max, x, axes), like(x, kLargestFloat)}), like(x, -kLargestFloat)});
  return log_of_sum(map(Exp, {x - shift}), axes) + shift;
}

Results norm_normalisation(const Call& call) {
  const Term x = cast(call.float_input(0), Element::F32);
  const std::vector<int> axes{normal_axis(call.integer("axis", -1), x.rank())};
  const int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) fail("its p must be 1 or 2, but is {}", p);
  const Term norm = p == 1 ? sum_of_sizes(x, axes) : euclidean_norm(x, axes);
  return {cast(x / map(IfEqual, {norm, like(x, 0), like(x, 1), norm}), call.input(0).element())};
}

template <Term (*formula)(Term, const std::vector<int>&)>
Results reduction_by(const Call& call) {
  const Term x = call.number_input(0);
  const std::vector<int> axes = reduced_axes(call);
  const Term result = cast(formula(is_float(x.element()) ? cast(x, Element::F32) : x, axes), x.element());
  return {call.integer("keepdims", 1) != 0 ? result : squeeze(result, axes)};
}

constexpr Operator kNormalising[] = {
    {"BatchNormalization", 5, "epsilon momentum spatial training_mode", batch_normalisation},
    {"InstanceNormalization", 3, "epsilon", instance_normalisation, 0, "", 6},
    {"GroupNormalization", 3, "epsilon num_groups stash_type", group_normalisation},
    {"MeanVarianceNormalization", 1, "axes", mean_variance_normalisation},
    {"LpNormalization", 1, "axis p", norm_normalisation},
    {"ReduceProd", 2, kOfReductions, reduction_by<product_along>},
    {"ReduceL1", 2, kOfReductions, reduction_by<sum_of_sizes>},
    {"ReduceL2", 2, kOfReductions, reduction_by<euclidean_norm>},
    {"ReduceSumSquare", 2, kOfReductions, reduction_by<sum_of_squares>},
    {"ReduceLogSum", 2, kOfReductions, reduction_by<log_of_sum>},
    {"ReduceLogSumExp", 2, kOfReductions, reduction_by<log_sum_exp>},
};

}  // namespace

std::span<const Operator> normalising_operators() { return kNormalising; }

}  // namespace ptolab::graphs
