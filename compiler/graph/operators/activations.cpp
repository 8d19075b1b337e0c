// The activations that are not in elementwise.cpp, sines and cosines.
#include <numbers>

#include "compiler/graph/operators/operator.h"

namespace ptolab::graphs {
namespace {

using enum MapOp;

Term at_least(Term x, double low) { return map(Max, {x, like(x, low)}); }
Term at_most(Term x, double high) { return map(Min, {x, like(x, high)}); }

/// exp(x) - 1, which would cancel near zero.
Term exp_minus_one(Term x) {
  const Term near = polynomial(x, {1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1}) * x;
  return map(IfLess, {map(Abs, {x}), like(x, 0.25), near, map(Exp, {x}) + -1.0});
}

Term exponential_unit(Term x, double alpha, double stretch = 1) {
  return at_least(x, 0) + exp_minus_one(at_most(stretch == 1 ? x : x * stretch, 0)) * alpha;
}

Term softplus(const Call&, Term x) {
  const Term small = map(Exp, {map(Neg, {map(Abs, {x})})});
  const Term sum = small + 1.0;
  // The quotient makes up for the rounding of the sum.
  return at_least(x, 0) + map(IfEqual, {sum, like(x, 1), small, map(Log, {sum}) * (small / (sum + -1.0))});
}

/// tanh(log(1 + e)) is n / (n + 2), with n = e (e + 2). From x = 20 on it is 1 in f32.
Term mish(const Call&, Term x) {
  const Term e = map(Exp, {at_most(x, 20)});
  const Term n = e * (e + 2.0);
  return x * (n / (n + 2.0));
}

Term hard_sigmoid(const Call& call, Term x) {
  return at_least(at_most(x * call.real("alpha", 0.2) + call.real("beta", 0.5), 1), 0);
}

Term hard_swish(const Call&, Term x) { return x * at_least(at_most(x * (1.0 / 6) + 0.5, 1), 0); }
Term softsign(const Call&, Term x) { return x / (map(Abs, {x}) + 1.0); }
Term swish(const Call& call, Term x) { return x / (map(Exp, {x * -call.real("alpha", 1)}) + 1.0); }
Term elu(const Call& call, Term x) { return exponential_unit(x, call.real("alpha", 1)); }

Term celu(const Call& call, Term x) {
  const double alpha = call.real("alpha", 1);
  if (!(alpha > 0)) fail("its alpha must be above 0, but is {}", alpha);
  return exponential_unit(x, alpha, 1 / alpha);
}

Term selu(const Call& call, Term x) {
  return exponential_unit(x, call.real("alpha", 1.6732632423543772)) * call.real("gamma", 1.0507009873554805);
}

Term thresholded_relu(const Call& call, Term x) {
  return map(IfLess, {like(x, call.real("alpha", 1)), x, x, like(x, 0)});
}

Term shrink(const Call& call, Term x) {
  const double bound = call.real("lambd", 0.5);
  const double bias = call.real("bias", 0);
  return map(IfLess, {x, like(x, -bound), x + bias, map(IfLess, {like(x, bound), x, x + -bias, like(x, 0)})});
}

/// Takes multiples of pi off `x`, and sums Taylor's series of the sine. Pi is split into parts of 12 bits,
/// and so is the multiple, so that their products are exact.
template <bool is_cosine>
Term sinusoid(const Call&, Term x) {
  constexpr double kHigh = 3217.0 / (1 << 10);
  constexpr double kMiddle = -2391.0 / (1 << 28);
  constexpr double kLow = std::numbers::pi - kHigh - kMiddle;
  constexpr double kBlock = 2048;
  const Term blocks = map(Round, {x * (std::numbers::inv_pi / kBlock)}) * kBlock;
  const Term rest = x + blocks * -kHigh;
  const Term middle = blocks * -kMiddle;
  const Term whole = map(is_cosine ? Floor : Round, {(rest + middle) * std::numbers::inv_pi});
  const Term turns = is_cosine ? whole + 0.5 : whole;
  const Term reduced = rest + turns * -kHigh + middle + turns * -kMiddle + (blocks + turns) * -kLow;
  // The bounds matter only beyond 1e8, where neighbouring floats are many periods apart.
  const Term angle = at_least(at_most(reduced, 2), -2);
  const Term series = polynomial(
      angle * angle, {1.0 / 6227020800, -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1});
  const Term half = whole * 0.5;
  const Term odd = half - map(Floor, {half});
  return series * angle * (is_cosine ? odd * 4.0 + -1.0 : odd * -4.0 + 1.0);
}

template <Term (*formula)(const Call&, Term)>
Results activation(const Call& call) {
  const Term x = call.float_input(0);
  return {cast(formula(call, cast(x, Element::F32)), x.element())};
}

Results parametric_relu(const Call& call) {
  const Term x = call.number_input(0);
  return {map(IfLess, {x, like(x, 0), x * broadcast(call.input(1), x.shape()), x})};
}

constexpr Operator kActivations[] = {
    {.name = "Softplus", .lower = activation<softplus>, .oldest_opset = 1},
    {.name = "Softsign", .lower = activation<softsign>, .oldest_opset = 1},
    {"Mish", 1, "", activation<mish>},
    {"Swish", 1, "alpha", activation<swish>},
    {.name = "HardSigmoid", .attributes = "alpha beta", .lower = activation<hard_sigmoid>, .oldest_opset = 6},
    {"HardSwish", 1, "", activation<hard_swish>},
    {.name = "Elu", .attributes = "alpha", .lower = activation<elu>, .oldest_opset = 6},
    {.name = "Selu", .attributes = "alpha gamma", .lower = activation<selu>, .oldest_opset = 6},
    {"Celu", 1, "alpha", activation<celu>},
    {"ThresholdedRelu", 1, "alpha", activation<thresholded_relu>},
    {"Shrink", 1, "bias lambd", activation<shrink>},
    {"PRelu", 2, "", parametric_relu},
    {"Sin", 1, "", activation<sinusoid<false>>},
    {"Cos", 1, "", activation<sinusoid<true>>},
};

}  // namespace

std::span<const Operator> activation_operators() { return kActivations; }

}  // namespace ptolab::graphs
