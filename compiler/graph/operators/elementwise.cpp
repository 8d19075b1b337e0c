// Arithmetic, comparisons, casts and activations.
#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/graph/operators/operator.h"
#include "compiler/graph/wide_integers.h"

namespace ptolab::graphs {
namespace {

using enum MapOp;

Term apply(MapOp op, Term x) { return map(op, {x}); }
Term with_number(MapOp op, Term x, double number) { return map(op, {x, like(x, number)}); }

/// erf(x) for x >= 0, by Abramowitz and Stegun 7.1.26: within 1.5e-7.
Term erf_of_size(Term x) {
  const Term t = 1.0 / (x * 0.3275911 + 1.0);
  const Term series = polynomial(t, {-1.061405429, 1.453152027, -1.421413741, 0.284496736, -0.254829592});
  return series * t * apply(Exp, x * x * -1.0) + 1.0;
}

// Near zero the closed forms below cancel, so Taylor series take over there.

Term error_function(Term x) {
  const Term size = apply(Abs, x);
  const Term far = erf_of_size(size);
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  const Term near = polynomial(x * x, {kSlope / 216, -kSlope / 42, kSlope / 10, -kSlope / 3, kSlope}) * x;
  return map(IfLess, {size, like(x, 0.5), near, map(IfLess, {x, like(x, 0), apply(Neg, far), far})});
}

Term sigmoid(Term x) { return 1.0 / (apply(Exp, apply(Neg, x)) + 1.0); }

/// max(x, 0) less |x| times the normal distribution's tail, whose logarithm is close to a polynomial. Each is
/// a minimax fit on [0, 7] that keeps the result within 4e-7, or within a quarter of a 16-bit result's
/// rounding.
Term exact_gelu(Term x, Element result) {
  // From here on the tail is below 1e-20, and the cap keeps it from meeting an infinite factor.
  const Term size = with_number(Min, apply(Abs, x), 10);
  const Term logarithm =
      result == Element::BF16
          ? polynomial(size, {1.90165069e-3, -2.62472187e-2, -0.331589442, -0.791727493, -0.693650525})
      : result == Element::F16 ? polynomial(size, {-2.68959514e-4, 4.46659134e-3, -3.47789539e-2,
                                                   -0.320020164, -0.797257360, -0.693191287})
                               : polynomial(size, {2.31565269e-5, -5.34724141e-4, 5.60465703e-3,
                                                   -3.70248988e-2, -0.317996837, -0.797950700, -0.693142677});
  return with_number(Max, x, 0) - apply(Exp, logarithm) * size;
}

/// x (1 + tanh(u)) / 2 is x / (1 + exp(-2u)).
Term approximate_gelu(Term x) {
  constexpr double kScale = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / (apply(Exp, polynomial(x * x, {0.044715 * kScale, kScale}) * x) + 1.0);
}

/// A formula of several steps is computed in f32 and rounded once.
template <Term (*formula)(Term)>
Results in_f32(const Call& call) {
  const Term x = call.float_input(0);
  return {cast(formula(cast(x, Element::F32)), x.element())};
}

Results gelu(const Call& call) {
  const std::string form = call.text("approximate", "none");
  if (form != "none" && form != "tanh")
    fail("its attribute 'approximate' must be none or tanh, but is '{}'", form);
  if (form == "tanh") return in_f32<approximate_gelu>(call);
  const Term x = call.float_input(0);
  return {cast(exact_gelu(cast(x, Element::F32), x.element()), x.element())};
}

template <MapOp op>
Results of_number(const Call& call) {
  return {apply(op, call.number_input(0))};
}

template <MapOp op>
Results of_float(const Call& call) {
  return {apply(op, call.float_input(0))};
}

template <MapOp op>
Results binary(const Call& call) {
  return {map(op, {call.number_input(0), call.number_input(1)})};
}

template <MapOp op>
Results variadic(const Call& call) {
  Term total = call.number_input(0);
  for (size_t i = 1; i < call.inputs.size(); ++i) total = map(op, {total, call.input(i)});
  return {total};
}

Results mean(const Call& call) {
  const Element element = call.float_input(0).element();
  const Term total = cast(variadic<Add>(call)[0], Element::F32);
  return {cast(total / like(total, static_cast<double>(call.inputs.size())), element)};
}

Term whole_power(Term x, int exponent) {
  if (exponent <= 1) return exponent == 1 ? x : broadcast(like(x, 1), x.shape());
  const Term half = whole_power(x, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * x;
}

constexpr double kInfinite = std::numeric_limits<double>::infinity();

/// With the special values of C's pow.
Term real_power(Term x, Term y) {
  const Term zero = like(x, 0);
  const Term one = like(x, 1);
  const Term base = apply(Abs, x);
  const Term size = map(IfEqual, {base, one, one, apply(Exp, apply(Log, base) * y)});
  const Term of_negative =
      map(IfEqual, {base, like(x, kInfinite), size, like(x, std::numeric_limits<double>::quiet_NaN())});
  const Term fractional = map(IfLess, {x, zero, of_negative, size});
  if (const std::optional<double> fixed = y.uniform_value(); fixed && *fixed != std::floor(*fixed))
    return fractional;
  const Term half = y * 0.5;
  const Term with_sign = map(IfEqual, {apply(Floor, half), half, size, apply(Neg, size)});
  // The reciprocal shows the sign of a zero.
  const Term whole = map(IfLess, {x + 1.0 / x, zero, with_sign, size});
  return map(IfEqual, {y, zero, one, map(IfEqual, {apply(Floor, y), y, whole, fractional})});
}

/// Unlike a square root, it is positive at minus zero and minus infinity.
Term half_power(Term x) { return apply(Abs, map(IfEqual, {x, like(x, -kInfinite), x, apply(Sqrt, x)})); }

Results power(const Call& call) {
  constexpr double kMostMultiplied = 64;
  const Term x = call.number_input(0);
  const Term y = call.number_input(1);
  const Term base =
      broadcast(is_float(x.element()) ? cast(x, Element::F32) : x, broadcast_shape(x.shape(), y.shape()));
  const double fixed = y.uniform_value().value_or(kInfinite);
  if (fixed == std::floor(fixed) && std::abs(fixed) <= kMostMultiplied &&
      (fixed >= 0 || is_float(x.element()))) {
    const Term product = whole_power(base, static_cast<int>(std::abs(fixed)));
    return {cast(fixed < 0 ? 1.0 / product : product, x.element())};
  }
  if (!is_float(x.element()))
    fail_over(y.lengths_behind(),
              fmt::format("a power of integers needs a constant exponent from 0 to {}", kMostMultiplied));
  return {cast(fixed == 0.5 ? half_power(base) : real_power(base, cast(y, Element::F32)), x.element())};
}

Results modulus(const Call& call) {
  const Term b = call.number_input(1);
  if (is_float(b.element())) fail("the chip has no exact remainder of floats");
  const Term rest = map(Rem, {call.input(0), b});
  if (call.integer("fmod", 0) != 0 || is_unsigned(b.element())) return {rest};
  const Term zero = like(b, 0);
  return {rest +
          map(IfLess, {b, zero, map(IfLess, {zero, rest, b, zero}), map(IfLess, {rest, zero, b, zero})})};
}

Results clip(const Call& call) {
  Term x = call.number_input(0);
  if (call.has_older_form) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return {with_number(Min, with_number(Max, x, call.real("min", -kLargest)), call.real("max", kLargest))};
  }
  if (call.has(1)) x = map(Max, {x, call.input(1)});
  return {call.has(2) ? map(Min, {x, call.input(2)}) : x};
}

Results sign(const Call& call) {
  const Term x = call.number_input(0);
  return {map(IfLess, {like(x, 0), x, like(x, 1), map(IfLess, {x, like(x, 0), like(x, -1), x})})};
}

Results leaky_relu(const Call& call) {
  const Term x = call.float_input(0);
  return {map(IfLess, {x, like(x, 0), x * call.real("alpha", 0.01), x})};
}

/// The bool that is `outcome` where the comparison holds.
Term truth(MapOp comparison, Term a, Term b, bool outcome = true) {
  if (a.element() == Element::I64 && b.element() == Element::I64 && fits_int32(a) && fits_int32(b))
    return truth(comparison, cast(a, Element::I32), cast(b, Element::I32), outcome);
  const Term one = a.builder->number(Element::F32, 1);
  const Term zero = like(one, 0);
  return cast(map(comparison, {a, b, outcome ? one : zero, outcome ? zero : one}), Element::I1);
}

template <MapOp comparison, size_t first>
Results compare(const Call& call) {
  return {truth(comparison, call.input(first), call.input(1 - first))};
}

Results is_nan(const Call& call) { return {truth(IfEqual, call.float_input(0), call.input(0), false)}; }

Results is_infinite(const Call& call) {
  const Term x = call.float_input(0);
  const bool positive = call.integer("detect_positive", 1) != 0;
  const bool negative = call.integer("detect_negative", 1) != 0;
  if (!positive && !negative) return {call.builder.splat({Element::I1, x.shape()}, 0)};
  return {
      truth(IfEqual, positive && negative ? apply(Abs, x) : x, like(x, positive ? kInfinite : -kInfinite))};
}

Term as_number(const Call& call, size_t index) { return cast(call.bool_input(index), Element::F32); }

template <MapOp op>
Results logic(const Call& call) {
  return {cast(map(op, {as_number(call, 0), as_number(call, 1)}), Element::I1)};
}

Results negation(const Call& call) { return {cast(as_number(call, 0) * -1.0 + 1.0, Element::I1)}; }

Results where(const Call& call) {
  const Term x = call.input(1);
  const Term y = call.input(2);
  const Term condition = call.bool_input(0);
  if (condition.primitive().kind == PrimitiveKind::Map && condition.primitive().op == Cast) {
    // The vector unit can select by a comparison directly, unless it has to compare floats for 8-byte values.
    const Term test = condition.operand(0);
    const MapOp op = test.primitive().op;
    for (const int holds : {1, 0})
      if (arity_of(op) == 4 && test.operand(2).uniform_value() == holds &&
          test.operand(3).uniform_value() == 1 - holds &&
          (size_of(x.element()) < 8 || !is_float(test.operand(0).element())))
        return {map(op, {test.operand(0), test.operand(1), holds == 1 ? x : y, holds == 1 ? y : x})};
  }
  const Term number = cast(condition, size_of(x.element()) == 8 ? Element::I32 : Element::F16);
  return {map(IfEqual, {number, like(number, 0), y, x})};
}

Results converted(Term x, Element to) {
  return {to == Element::I1 && x.element() != to ? truth(IfEqual, x, like(x, 0), false) : cast(x, to)};
}

constexpr Operator kElementwise[] = {
    {"Add", 2, "", binary<Add>},
    {"Sub", 2, "", binary<Sub>},
    {"Mul", 2, "", binary<Mul>},
    {"Div", 2, "", binary<Div>},
    {"Mod", 2, "fmod", modulus},
    {"Pow", 2, "", power},
    {"Max", kAnyNumber, "", variadic<Max>},
    {"Min", kAnyNumber, "", variadic<Min>},
    {"Sum", kAnyNumber, "", variadic<Add>},
    {"Mean", kAnyNumber, "", mean},
    {"Neg", 1, "", of_number<Neg>},
    {"Abs", 1, "", of_number<Abs>},
    {"Exp", 1, "", of_float<Exp>},
    {"Log", 1, "", of_float<Log>},
    {"Sqrt", 1, "", of_float<Sqrt>},
    {"Floor", 1, "", of_float<Floor>},
    {"Ceil", 1, "", of_float<Ceil>},
    {"Round", 1, "", of_float<Round>},
    {"Reciprocal", 1, "", [](const Call& call) -> Results { return {1.0 / call.float_input(0)}; }},
    {"Sign", 1, "", sign},
    {"Clip", 3, "", clip, 11, "min max"},
    {"Equal", 2, "", compare<IfEqual, 0>},
    {"Less", 2, "", compare<IfLess, 0>},
    {"LessOrEqual", 2, "", compare<IfLessEqual, 0>},
    {"Greater", 2, "", compare<IfLess, 1>},
    {"GreaterOrEqual", 2, "", compare<IfLessEqual, 1>},
    {"And", 2, "", logic<Min>},
    {"Or", 2, "", logic<Max>},
    {"Xor", 2, "",
     [](const Call& call) -> Results {
       return {truth(IfEqual, as_number(call, 0), as_number(call, 1), false)};
     }},
    {.name = "Not", .lower = negation, .oldest_opset = 1},
    {"IsNaN", 1, "", is_nan},
    {"IsInf", 1, "detect_negative detect_positive", is_infinite},
    {"Where", 3, "", where},
    // `saturate` and `round_mode` only concern 8-bit floats, which are refused.
    {"Cast", 1, "to saturate round_mode",
     [](const Call& call) {
       return converted(call.input(0), element_of_onnx_type(call.integer("to"), "its result"));
     }},
    {"CastLike", 2, "saturate round_mode",
     [](const Call& call) { return converted(call.input(0), call.input(1).element()); }},
    {"Relu", 1, "", [](const Call& call) -> Results { return {with_number(Max, call.number_input(0), 0)}; }},
    {.name = "LeakyRelu", .attributes = "alpha", .lower = leaky_relu, .oldest_opset = 6},
    {"Sigmoid", 1, "", in_f32<sigmoid>},
    {"Tanh", 1, "", in_f32<hyperbolic_tangent>},
    {"Erf", 1, "", in_f32<error_function>},
    {"Gelu", 1, "approximate", gelu},
};

}  // namespace

Term hyperbolic_tangent(Term x) {
  const Term far = -2.0 / (apply(Exp, x * 2.0) + 1.0) + 1.0;
  const Term square = x * x;
  const Term near = polynomial(square, {-17.0 / 315, 2.0 / 15, -1.0 / 3, 1}) * x;
  return map(IfLess, {square, like(x, 1.0 / 16), near, far});
}

Term polynomial(Term x, std::initializer_list<double> coefficients) {
  Term value = x * *coefficients.begin() + *(coefficients.begin() + 1);
  for (const auto* coefficient = coefficients.begin() + 2; coefficient != coefficients.end(); ++coefficient)
    value = value * x + *coefficient;
  return value;
}

std::span<const Operator> elementwise_operators() { return kElementwise; }

}  // namespace ptolab::graphs
