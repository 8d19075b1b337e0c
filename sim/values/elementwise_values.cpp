// What the elementwise ops, broadcasts, reductions, comparisons and choices compute.
#include <cmath>
#include <concepts>
#include <functional>
#include <utility>

#include "sim/values/computation.h"
#include "sim/values/value_rows.h"

namespace ptolab {
namespace {

/// Integers wrap on overflow, and give 0 on division by zero.
template <OpCode kOnIntegers, class OnReals>
constexpr auto kArithmetic = []<class T>(T x, T y) -> T {
  if constexpr (std::integral<T>)
    return evaluate_integer(kOnIntegers, Element::I64, x, y).value_or(0);
  else
    return OnReals()(x, y);
};

// The formulas. A unary one ignores its second operand, and a NaN wins a maximum or minimum.
constexpr auto kAdd = kArithmetic<OpCode::AddI, std::plus<>>;
constexpr auto kSubtract = kArithmetic<OpCode::SubI, std::minus<>>;
constexpr auto kMultiply = kArithmetic<OpCode::MulI, std::multiplies<>>;
constexpr auto kDivide = []<class T>(T x, T y) -> T {
  return kArithmetic<std::is_unsigned_v<T> ? OpCode::DivUI : OpCode::DivSI, std::divides<>>(x, y);
};
constexpr auto kMax = [](auto x, auto y) { return std::isnan(y) ? y : std::max(x, y); };
constexpr auto kMin = [](auto x, auto y) { return std::isnan(y) ? y : std::min(x, y); };
constexpr auto kNegate = []<class T>(T x, T) -> T { return std::integral<T> ? kSubtract(T(0), x) : -x; };
constexpr auto kAbs = [](auto x, auto y) { return std::signbit(x) ? kNegate(x, y) : x; };
constexpr auto kRelu = []<class T>(T x, T) { return std::max<T>(x, 0); };
constexpr auto kReciprocal = []<class T>(T x, T) { return kDivide(T(1), x); };
constexpr auto kLeakyRelu = [](std::floating_point auto x, auto slope) { return x > 0 ? x : x * slope; };
constexpr auto kExp = [](std::floating_point auto x, auto) { return std::exp(x); };
constexpr auto kExpOfDifference = [](std::floating_point auto x, auto y) { return std::exp(x - y); };
constexpr auto kLog = [](std::floating_point auto x, auto) { return std::log(x); };
constexpr auto kSqrt = [](std::floating_point auto x, auto) { return std::sqrt(x); };
constexpr auto kRsqrt = []<std::floating_point T>(T x, T) {
  return static_cast<T>(1 / std::sqrt(double{x}));
};
constexpr auto kAnd = [](std::integral auto x, auto y) { return x & y; };
constexpr auto kOr = [](std::integral auto x, auto y) { return x | y; };
constexpr auto kShiftRight = []<std::integral T>(T x, T n) {
  return std::cmp_less(n, 0) || n > 63 ? x >> 63 >> 1 : x >> n;
};
constexpr auto kNot = [](std::integral auto x, auto) { return ~x; };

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

template <class Formula>
constexpr ValueFunction elementwise(Formula) {
  return in_result_type([](auto c) {
    auto a = c.source(0);
    auto b = c.second_operand(a);
    if (c.tile.scalar_first) std::swap(a, b);
    for (size_t k = 0; k < a.values.size(); ++k)
      a.values[k] = evaluate<Formula>(c.element, a.values[k], b.values[k]);
    c.memory.write(c.d, a);
  });
}

/// The second source is a row for all rows, or has a value or a block for each row.
template <class Formula>
constexpr ValueFunction broadcast(Formula) {
  return in_result_type([](auto c) {
    const auto a = c.source(0);
    const auto v = c.source(1);
    c.generate([&](int64_t i, int64_t j) {
      return evaluate<Formula>(c.element, a(i, j),
                               v(v.rows == 1 ? 0 : i, j < v.cols    ? j
                                                      : v.cols == 1 ? 0
                                                                    : j % v.cols));
    });
  });
}

/// Hardware sums in a tree of its own; doubles give the value that every such order approximates.
template <class Formula>
constexpr ValueFunction reduce(Formula) {
  return in_result_type([]<class T>(Computation<T> c) {
    const bool by_row = c.op.work.cost_class == CostClass::RowReduce;
    const Matrix<T> a = c.memory.template read<T>(by_row ? c.op.source(0) : transposed(c.op.source(0)));
    using Wide = std::conditional_t<std::integral<T>, int64_t, double>;
    c.generate([&](int64_t i, int64_t j) {
      const int64_t line = i + j;
      Wide total = a(line, 0);
      for (int64_t k = 1; k < a.cols; ++k) total = evaluate<Formula, Wide>(c.element, total, a(line, k));
      return static_cast<T>(total);
    });
  });
}

constexpr ValueFunction kAxpy = in_result_type([]<class T>(Computation<T> c) {
  const Matrix<T> a = c.source(0);
  const Matrix<T> old = c.memory.template read<T>(c.d);
  const T factor = c.scalar(0);
  c.generate([&](int64_t i, int64_t j) { return kAdd(old(i, j), kMultiply(a(i, j), factor)); });
});

template <class T>
bool holds(Comparison comparison, T x, T y) {
  switch (comparison) {
    case Comparison::Eq: return x == y;
    case Comparison::Ne: return x != y;
    case Comparison::Lt: return x < y;
    case Comparison::Le: return x <= y;
    case Comparison::Gt: return x > y;
    case Comparison::Ge: break;
  }
  return x >= y;
}

/// A mask has one bit for each column, the lowest first.
constexpr ValueFunction kCompare = in_source_type([](auto c) {
  const auto a = c.source(0);
  const auto b = c.second_operand(a);
  const Comparison comparison = comparison_of(*c.tile.op);
  const int64_t bits = int64_t{8} * size_of(c.d.element);
  c.template generate<int64_t>([&](int64_t i, int64_t j) {
    uint64_t mask = 0;
    for (int64_t k = j * bits; k < std::min((j + 1) * bits, a.cols); ++k) {
      const bool is_true = c.element == Element::U64 ? holds(comparison, static_cast<uint64_t>(a(i, k)),
                                                             static_cast<uint64_t>(b(i, k)))
                                                     : holds(comparison, a(i, k), b(i, k));
      mask |= uint64_t{is_true} << k % bits;
    }
    return static_cast<int64_t>(mask);
  });
});

constexpr ValueFunction kSelect = in_result_type([](auto c) {
  const Matrix<int64_t> mask = c.memory.template read<int64_t>(c.op.source(0));
  const int64_t bits = int64_t{8} * size_of(c.op.source(0).element);
  const auto a = c.source(1);
  const auto b = c.source(2);
  c.generate([&](int64_t i, int64_t j) {
    return j / bits < mask.cols && (mask(i, j / bits) >> j % bits & 1) != 0 ? a(i, j) : b(i, j);
  });
});

}  // namespace

ValueRows elementwise_rows() {
  return {
      {{"tabs"}, elementwise(kAbs)},
      {{"tneg"}, elementwise(kNegate)},
      {{"trelu"}, elementwise(kRelu)},
      {{"tnot"}, elementwise(kNot)},
      {{"texp"}, elementwise(kExp)},
      {{"tlog"}, elementwise(kLog)},
      {{"tsqrt"}, elementwise(kSqrt)},
      {{"trecip"}, elementwise(kReciprocal)},
      {{"trsqrt"}, elementwise(kRsqrt)},
      {{"tadd", "tadds"}, elementwise(kAdd)},
      {{"tsub", "tsubs"}, elementwise(kSubtract)},
      {{"tmul", "tmuls"}, elementwise(kMultiply)},
      {{"tdiv", "tdivs"}, elementwise(kDivide)},
      {{"tmax", "tmaxs"}, elementwise(kMax)},
      {{"tmin", "tmins"}, elementwise(kMin)},
      {{"tand"}, elementwise(kAnd)},
      {{"tor"}, elementwise(kOr)},
      {{"tshrs"}, elementwise(kShiftRight)},
      {{"tlrelu"}, elementwise(kLeakyRelu)},
      {{"taxpy"}, kAxpy},
      {{"trowexpandadd", "tcolexpandadd"}, broadcast(kAdd)},
      {{"trowexpandsub", "tcolexpandsub"}, broadcast(kSubtract)},
      {{"trowexpandmul", "tcolexpandmul"}, broadcast(kMultiply)},
      {{"trowexpanddiv", "tcolexpanddiv"}, broadcast(kDivide)},
      {{"trowexpandmax", "tcolexpandmax"}, broadcast(kMax)},
      {{"trowexpandmin", "tcolexpandmin"}, broadcast(kMin)},
      {{"trowexpandexpdif", "tcolexpandexpdif"}, broadcast(kExpOfDifference)},

      {{"trowsum", "tcolsum"}, reduce(kAdd)},
      {{"trowmax", "tcolmax"}, reduce(kMax)},
      {{"trowmin", "tcolmin"}, reduce(kMin)},
      {{"trowprod", "tcolprod"}, reduce(kMultiply)},

      {{"tcmp", "tcmps"}, kCompare},
      {{"tsel"}, kSelect},

  };
}

}  // namespace ptolab
