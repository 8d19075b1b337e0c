// What the arithmetic ops compute of one or two elements.
#pragma once

#include <cmath>
#include <concepts>
#include <functional>
#include <utility>

#include "sim/values/computation.h"

namespace ptolab::formulas {

/// Integers wrap on overflow, and give 0 on division by zero.
template <OpCode kOnIntegers, class OnReals>
inline constexpr auto kArithmetic = []<class T>(T x, T y) -> T {
  if constexpr (std::integral<T>)
    return evaluate_integer(kOnIntegers, Element::I64, x, y).value_or(0);
  else
    return OnReals()(x, y);
};

// The formulas. A unary one ignores its second operand, and a NaN wins a maximum or minimum.
inline constexpr auto kAdd = kArithmetic<OpCode::AddI, std::plus<>>;
inline constexpr auto kSubtract = kArithmetic<OpCode::SubI, std::minus<>>;
inline constexpr auto kMultiply = kArithmetic<OpCode::MulI, std::multiplies<>>;
inline constexpr auto kDivide = []<class T>(T x, T y) -> T {
  return kArithmetic<std::is_unsigned_v<T> ? OpCode::DivUI : OpCode::DivSI, std::divides<>>(x, y);
};
inline constexpr auto kMax = [](auto x, auto y) { return std::isnan(y) ? y : std::max(x, y); };
inline constexpr auto kMin = [](auto x, auto y) { return std::isnan(y) ? y : std::min(x, y); };
inline constexpr auto kNegate = []<class T>(T x, T) -> T {
  return std::integral<T> ? kSubtract(T(0), x) : -x;
};
inline constexpr auto kAbs = [](auto x, auto y) { return std::signbit(x) ? kNegate(x, y) : x; };
inline constexpr auto kRelu = []<class T>(T x, T) { return std::max<T>(x, 0); };
inline constexpr auto kReciprocal = []<class T>(T x, T) { return kDivide(T(1), x); };
inline constexpr auto kLeakyRelu = [](std::floating_point auto x, auto slope) {
  return x > 0 ? x : x * slope;
};
inline constexpr auto kExp = [](std::floating_point auto x, auto) { return std::exp(x); };
inline constexpr auto kExpOfDifference = [](std::floating_point auto x, auto y) { return std::exp(x - y); };
inline constexpr auto kLog = [](std::floating_point auto x, auto) { return std::log(x); };
inline constexpr auto kSqrt = [](std::floating_point auto x, auto) { return std::sqrt(x); };
inline constexpr auto kRsqrt = []<std::floating_point T>(T x, T) {
  return static_cast<T>(1 / std::sqrt(double{x}));
};
inline constexpr auto kAnd = [](std::integral auto x, auto y) { return x & y; };
inline constexpr auto kOr = [](std::integral auto x, auto y) { return x | y; };
inline constexpr auto kShiftRight = []<std::integral T>(T x, T n) {
  return std::cmp_less(n, 0) || n > 63 ? x >> 63 >> 1 : x >> n;
};
inline constexpr auto kNot = [](std::integral auto x, auto) { return ~x; };
inline constexpr auto kXor = [](std::integral auto x, auto y) { return x ^ y; };
inline constexpr auto kShiftLeft = []<std::integral T>(T x, T n) {
  return std::cmp_less(n, 0) || n > 63 ? T(0) : static_cast<T>(static_cast<uint64_t>(x) << n);
};

/// With the sign of the dividend. A divisor of 0 gives 0 for integers.
inline constexpr auto kFmod = []<class T>(T x, T y) -> T {
  if constexpr (std::integral<T>)
    return y == 0 || std::cmp_equal(y, -1) ? 0 : x % y;
  else
    return std::fmod(x, y);
};
/// With the sign of the divisor.
inline constexpr auto kRemainder = []<class T>(T x, T y) -> T {
  const T rest = kFmod(x, y);
  return rest != 0 && std::signbit(rest) != std::signbit(y) ? rest + y : rest;
};
/// An integer to a negative power is cut off, so it is 0 unless the base is 1 or -1.
inline constexpr auto kPower = []<class T>(T base, T exponent) -> T {
  if constexpr (std::integral<T>) {
    if (std::cmp_less(exponent, 0) && base != 1 && std::cmp_not_equal(base, -1)) return 0;
    T result = 1;
    for (auto left = static_cast<uint64_t>(exponent); left != 0; left >>= 1, base = kMultiply(base, base))
      if ((left & 1) != 0) result = kMultiply(result, base);
    return result;
  } else {
    return std::pow(base, exponent);
  }
};

/// Every integer type but ui64 has its true value in an int64_t.
template <class Formula, class T>
T evaluate(Element element, T x, T y) {
  if constexpr (!std::invocable<Formula, T, T>) {
    throw InternalError("an op's definition allows a type for which it has no formula");
  } else {
    if constexpr (std::integral<T>)
      if (element == Element::U64)
        return static_cast<T>(Formula()(static_cast<uint64_t>(x), static_cast<uint64_t>(y)));
    return Formula()(x, y);
  }
}

/// Whether `x` takes the place of `best` as the largest, or as the smallest. A tie does not.
template <bool kLargest, class T>
bool beats(Element element, T x, T best) {
  if constexpr (std::integral<T>)
    if (element == Element::U64)
      return kLargest ? static_cast<uint64_t>(x) > static_cast<uint64_t>(best)
                      : static_cast<uint64_t>(x) < static_cast<uint64_t>(best);
  return !std::isnan(best) && (std::isnan(x) || (kLargest ? x > best : x < best));
}

}  // namespace ptolab::formulas
