// What each op computes. The table at the end must name every op that runs on a pipe.
#include <cmath>
#include <concepts>
#include <functional>
#include <limits>
#include <utility>

#include "sim/values/computation.h"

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

constexpr ValueFunction kFill =
    in_result_type([](auto c) { c.generate([value = c.scalar(0)](int64_t, int64_t) { return value; }); });

constexpr ValueFunction kConvert = in_source_type([]<class T>(Computation<T> c) {
  const Matrix<T> a = c.source(0);
  const Element to = c.d.element;
  const Rounding rounding = rounding_of(c.tile);
  const bool saturate = saturates(*c.tile.op);
  const auto real = [&](int64_t i, int64_t j) {
    return c.element == Element::U64 ? static_cast<double>(static_cast<uint64_t>(a(i, j)))
                                     : static_cast<double>(a(i, j));
  };
  if (!is_float(to)) {
    // Without saturation, a float reaches a narrow integer through i32 and then wraps.
    const Element through = !saturate && size_of(to) < 4 ? Element::I32 : to;
    return c.template generate<int64_t>([&](int64_t i, int64_t j) {
      if (std::integral<T> && !saturate) return static_cast<int64_t>(a(i, j));
      return saturate_to(through, round_to_integer(real(i, j), rounding));
    });
  }
  const double limit = saturate && to != Element::F32
                           ? round_to(to, std::numeric_limits<float>::max(), Rounding::Truncate)
                           : std::numeric_limits<double>::infinity();
  c.template generate<float>([&](int64_t i, int64_t j) {
    const double value = std::clamp(real(i, j), -limit, limit);
    if (to == Element::F32 && c.element == Element::F32)
      return static_cast<float>(round_to_integer(value, rounding));
    const bool exact_or_as_stored =
        !std::integral<T> && (to == Element::F32 || rounding == Rounding::NearestEven);
    return static_cast<float>(exact_or_as_stored ? value : round_to(to, value, rounding));
  });
});

constexpr ValueFunction kExpand = in_result_type([](auto c) {
  const auto v = c.source(0);
  c.generate([&](int64_t i, int64_t j) { return v(v.rows == 1 ? 0 : i, v.cols == 1 ? 0 : j); });
});

/// A third source is added: an accumulator, or one row of biases.
constexpr ValueFunction kMatmul = in_result_type([]<class T>(Computation<T> c) {
  const bool has_addend = c.op.source_count() > 2;
  Matrix<T> product = has_addend ? c.source(2) : Matrix<T>(c.d.rows, c.d.cols);
  if (product.rows < c.d.rows) {
    const Matrix<T> bias = std::exchange(product, Matrix<T>(c.d.rows, c.d.cols));
    for (int64_t i = 0; i < product.rows; ++i)
      std::copy(bias.values.begin(), bias.values.end(), &product(i, 0));
  }
  multiply_accumulate(c.source(0), c.memory.template read<T>(transposed(c.op.source(1))), product);
  c.memory.write(c.d, product);
});

void gather(Evaluation& evaluation) {
  CoreMemory& memory = evaluation.memory;
  const TileRef& table = evaluation.op.source(0);
  const TileRef& d = evaluation.op.destination(0);
  const Matrix<int64_t> indices = memory.read<int64_t>(evaluation.op.source(1));
  const int64_t size = size_of(table.element);
  const Region region = table.region();
  const char* storage = memory.space(table.space) + region.begin;
  const int64_t count = (region.end() - region.begin) / size;
  char* dense = memory.staging(d);
  for (const int64_t index : indices.values) {
    if (index >= 0 && index < count) {
      std::copy_n(storage + index * size, size, dense);
    } else {
      std::fill_n(dense, size, 0);
      evaluation.stray_index = true;
    }
    dense += size;
  }
  scatter_tile(memory.space(d.space), d, memory.staging(d));
}

constexpr ValueFunction kTranspose = in_result_type([]<class T>(Computation<T> c) {
  c.memory.write(c.d, c.memory.template read<T>(transposed(c.op.source(0))));
});

constexpr ValueFunction kFillPad = in_result_type([]<class T>(Computation<T> c) {
  TileRef from = c.op.source(0);
  from.element = c.element;
  const Matrix<T> a = c.memory.template read<T>(from);
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Pad kind = c.tile.main().tile().pad;
  const double extreme = kind == Pad::Zero ? 0 : kind == Pad::Max ? kInfinity : -kInfinity;
  const T pad = std::integral<T> ? static_cast<T>(saturate_to(c.element, extreme)) : static_cast<T>(extreme);
  c.generate([&](int64_t i, int64_t j) { return i < a.rows && j < a.cols ? a(i, j) : pad; });
});

constexpr ValueFunction kConcat = in_result_type([]<class T>(Computation<T> c) {
  const Matrix<T> a = c.source(0);
  const Matrix<T> b = c.source(1);
  const Matrix<T> old = c.memory.template read<T>(c.d);
  c.generate([&](int64_t i, int64_t j) {
    return j < a.cols ? a(i, j) : j < a.cols + b.cols ? b(i, j - a.cols) : old(i, j);
  });
});

constexpr ValueFunction kIota = in_result_type([]<class T>(Computation<T> c) {
  const T start = c.scalar(0);
  const int64_t step = c.tile.op->attributes.flag("descending") ? -1 : 1;
  c.generate([&](int64_t, int64_t j) { return kAdd(start, static_cast<T>(j * step)); });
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

constexpr ValueFunction kGetElement = in_source_type([]<class T>(Computation<T> c) {
  if constexpr (std::integral<T>)
    *c.op.result = c.source(0)(0, 0);
  else
    *c.op.result = as_word(c.source(0)(0, 0));
});

struct Row {
  std::vector<std::string_view> ops;
  ValueFunction function;
};

std::vector<Row> rows() {
  return {
      {{"tload", "tstore", "tmov", "textract", "tinsert"}, move_values},
      {{"tpush_to_aiv", "tpush_to_aic", "tpop_from_aic", "tpop_from_aiv"}, move_values},
      // The interpreter itself reads and writes single elements of GM.
      {{"load_scalar", "store_scalar", "tfree_from_aic", "tfree_from_aiv", "tprint"}, nullptr},
      {{"tmatmul", "tmatmul.acc", "tmatmul.bias", "tgemv", "tgemv.acc", "tgemv.bias"}, kMatmul},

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

      {{"tcvt"}, kConvert},
      {{"tcmp", "tcmps"}, kCompare},
      {{"tsel"}, kSelect},

      {{"texpands", "tsetval"}, kFill},
      {{"tci"}, kIota},
      {{"trowexpand", "tcolexpand"}, kExpand},
      {{"tgather"}, gather},
      {{"ttrans"}, kTranspose},
      {{"tconcat"}, kConcat},
      {{"tfillpad", "tfillpad_inplace", "tfillpad_expand"}, kFillPad},
      {{"tgetval"}, kGetElement},
  };
}

}  // namespace

ValueFunction value_function_of(const OpDef& def) {
  static const auto by_index = [] {
    std::vector<std::optional<ValueFunction>> functions(op_table().size());
    for (const Row& row : rows())
      for (const std::string_view name : row.ops)
        functions[op_named(fmt::format("pto.{}", name)).index] = row.function;
    for (const OpDef& other : op_table())
      if (other.code >= OpCode::Push && !functions[other.index])
        throw InternalError(fmt::format("{} has no value function", other.name));
    return functions;
  }();
  return by_index[def.index].value();
}

}  // namespace ptolab
