#include "compiler/graph/wide_integers.h"

#include <algorithm>
#include <cmath>

namespace ptolab::graphs {
namespace {

constexpr double kInt32Range = 0x1p31;

/// A symbol counts as the longest axis that positions are made for.
double largest_length(const Extent& length) {
  constexpr double kLongestAxis = 0x1p28;
  double bound = 0;
  for (const auto& [symbols, coefficient] : length.terms())
    bound += std::abs(static_cast<double>(coefficient)) * std::pow(kLongestAxis, symbols.size());
  return bound;
}

/// No element is further from zero.
double largest_magnitude(Term x, int depth = 8) {
  using enum PrimitiveKind;
  const Primitive& primitive = x.primitive();
  const double of_type = x.element() == Element::I1 ? 1 : std::ldexp(1.0, 8 * size_of(x.element()));
  if (is_float(x.element()) || x.element() == Element::U64 || depth == 0) return INFINITY;
  const auto of_operand = [&](int index) { return largest_magnitude(x.operand(index), depth - 1); };
  double bound = of_type;
  if (primitive.kind == Splat) bound = std::abs(static_cast<double>(primitive.value));
  if (primitive.kind == Size) bound = largest_length(primitive.size);
  if (primitive.kind == Reindex || primitive.kind == Reshape) bound = of_operand(0);
  if (primitive.kind == Scan) bound = of_operand(0) * largest_length(x.shape()[primitive.axes[0]]);
  if (primitive.kind == Map && primitive.op == MapOp::Cast) bound = of_operand(0);
  if (primitive.kind == Map && (primitive.op == MapOp::Add || primitive.op == MapOp::Sub))
    bound = of_operand(0) + of_operand(1);
  if (constexpr int64_t kMostBytes = 1 << 20;
      primitive.kind == Constant && std::ssize(*primitive.contents.bytes) <= kMostBytes) {
    bound = 0;
    for (const Word word : x.constant_view().value().words())
      bound = std::max(bound, std::abs(static_cast<double>(word)));
  }
  // A negative number wraps to a large one.
  return is_unsigned(x.element()) ? of_type : std::min(bound, of_type);
}

/// In int32, the highest first, each with the sign of `x`.
std::vector<Term> digits_of(Term x, int bits) {
  const Term base = x.builder->splat({x.element()}, Word{1} << bits);
  std::vector<Term> digits;
  for (int left = 8 * size_of(x.element()); left > bits; left -= bits) {
    digits.push_back(cast(map(MapOp::Rem, {x, base}), Element::I32));
    x = x / base;
  }
  digits.push_back(cast(x, Element::I32));
  return {digits.rbegin(), digits.rend()};
}

Term from_digits(const std::vector<Term>& digits, int bits, Element element) {
  Term value = cast(digits[0], element);
  for (size_t i = 1; i < digits.size(); ++i)
    value = value * value.builder->splat({element}, Word{1} << bits) + cast(digits[i], element);
  return value;
}

/// The highest digit decides, and each later one among the elements that are level so far.
Term extreme_in_digits(MapOp op, Term x, const std::vector<int>& axes) {
  constexpr int kBits = 22;
  std::vector<Term> digits = digits_of(x, kBits);
  std::vector<Term> best;
  for (size_t i = 0; i < digits.size(); ++i) {
    const Term beaten = like(digits[i], op == MapOp::Max ? -kInt32Range : kInt32Range);
    if (i > 0) digits[i] = map(MapOp::IfEqual, {digits[i - 1], best.back(), digits[i], beaten});
    best.push_back(reduce(op, digits[i], axes));
  }
  return from_digits(best, kBits, x.element());
}

}  // namespace

bool fits_int32(Term x) {
  const Primitive& primitive = x.primitive();
  const bool is_widened = primitive.kind == PrimitiveKind::Map && primitive.op == MapOp::Cast &&
                          x.element() == Element::I64 && x.operand(0).element() == Element::I32;
  return is_widened || largest_magnitude(x) < kInt32Range;
}

Term sum_in_digits(Term x, const Extent& count, const std::function<Term(Term)>& sum) {
  if (largest_magnitude(x) * largest_length(count) < kInt32Range)
    return cast(sum(cast(x, Element::I32)), x.element());
  constexpr int64_t kMostAdded = 1 << 28;
  if (count.constant().value_or(INT64_MAX) > kMostAdded)
    fail_over({count}, fmt::format("it adds {} elements of {}, but their number must be fixed and at most {}",
                                   to_string(count), kElementNames[x.element()], kMostAdded));
  const int bits = 31 - static_cast<int>(std::bit_width(static_cast<uint64_t>(count.evaluate({}) | 1)));
  std::vector<Term> digits = digits_of(x, bits);
  for (Term& digit : digits) digit = sum(digit);
  return from_digits(digits, bits, x.element());
}

Term reduce_wide_integers(MapOp op, Term x, const std::vector<int>& axes) {
  Extent count = 1;
  for (const int axis : axes) count = count * x.shape()[axis];
  if (op == MapOp::Add) return sum_in_digits(x, count, [&](Term digit) { return reduce(op, digit, axes); });
  if (op != MapOp::Mul) {
    if (!count.constant()) fail_over({count}, "the number of 64-bit integers that it compares must be fixed");
    return fits_int32(x) ? cast(reduce(op, cast(x, Element::I32), axes), x.element())
                         : extreme_in_digits(op, x, axes);
  }
  // Enough for the product of a shape, which may be symbolic.
  constexpr int64_t kMostFactors = 64;
  if (count.constant().value_or(INT64_MAX) > kMostFactors)
    fail_over({count},
              fmt::format("the chip cannot multiply more than {} elements of {}; cast to int32 first",
                          kMostFactors, kElementNames[x.element()]));
  for (const int axis : axes) {
    Term product = slice(x, axis, 0, 1);
    for (int64_t i = 1; i < x.shape()[axis].evaluate({}); ++i) product = product * slice(x, axis, i, 1);
    x = product;
  }
  return x;
}

}  // namespace ptolab::graphs
