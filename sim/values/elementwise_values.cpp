// What the elementwise ops and the broadcasts compute.
#include "sim/values/formulas.h"
#include "sim/values/value_rows.h"

namespace ptolab {
namespace {

using namespace formulas;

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

/// `v` is a row for all rows, or has a value or a block for each row.
template <class Formula>
constexpr ValueFunction broadcast(Formula) {
  return in_result_type([](auto c) {
    const bool v_leads = !c.tile.def->form.empty();
    const auto a = c.source(v_leads ? 1 : 0);
    const auto v = c.source(v_leads ? 0 : 1);
    c.generate([&](int64_t i, int64_t j) {
      const auto spread = v(v.rows == 1 ? 0 : i, j < v.cols ? j : v.cols == 1 ? 0 : j % v.cols);
      return v_leads ? evaluate<Formula>(c.element, spread, a(i, j))
                     : evaluate<Formula>(c.element, a(i, j), spread);
    });
  });
}

constexpr ValueFunction kAxpy = in_result_type([]<class T>(Computation<T> c) {
  const Matrix<T> a = c.source(0);
  const Matrix<T> old = c.memory.template read<T>(c.d);
  // The scalar has the source's type, which may be the narrower.
  const T factor = Computation<T>(c.evaluation, c.op.source(0).element).scalar(0);
  c.generate([&](int64_t i, int64_t j) { return kAdd(old(i, j), kMultiply(a(i, j), factor)); });
});

/// A5 takes the remainder of i64 in code of its own, which cuts the quotient off (Int64Div.hpp).
void floored_remainder(Evaluation& evaluation) {
  (evaluation.op.work.destination.element == Element::I64 ? elementwise(kFmod)
                                                          : elementwise(kRemainder))(evaluation);
}

/// `Formula` takes the first two operands. Its result, rounded or wrapped, goes to `Second` with the last
/// source.
template <class Formula, class Second>
constexpr ValueFunction in_two_steps(Formula, Second) {
  return in_result_type([]<class T>(Computation<T> c) {
    Matrix<T> a = c.source(0);
    Matrix<T> b = c.source(1);
    if (!c.tile.scalars().empty()) std::ranges::fill(b.values, c.scalar(0));
    const Matrix<T> last = c.source(c.op.source_count() - 1);
    c.generate([&](int64_t i, int64_t j) { return evaluate<Formula>(c.element, a(i, j), b(i, j)); });
    a = c.memory.template read<T>(c.d);
    c.generate([&](int64_t i, int64_t j) { return evaluate<Second>(c.element, a(i, j), last(i, j)); });
  });
}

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
      {{"tand", "tands"}, elementwise(kAnd)},
      {{"tor", "tors"}, elementwise(kOr)},
      {{"txor", "txors"}, elementwise(kXor)},
      {{"tshl", "tshls"}, elementwise(kShiftLeft)},
      {{"tshr", "tshrs"}, elementwise(kShiftRight)},
      {{"tfmod", "tfmods"}, elementwise(kFmod)},
      {{"trem", "trems"}, floored_remainder},
      {{"tpow", "tpows"}, elementwise(kPower)},
      {{"taddc", "taddsc"}, in_two_steps(kAdd, kAdd)},
      {{"tsubc", "tsubsc"}, in_two_steps(kSubtract, kAdd)},
      {{"taddrelu"}, in_two_steps(kAdd, kRelu)},
      {{"tlrelu", "tprelu"}, elementwise(kLeakyRelu)},
      {{"taxpy"}, kAxpy},
      {{"trowexpandadd", "trowexpandadd/leading", "tcolexpandadd"}, broadcast(kAdd)},
      {{"trowexpandsub", "trowexpandsub/leading", "tcolexpandsub"}, broadcast(kSubtract)},
      {{"trowexpandmul", "trowexpandmul/leading", "tcolexpandmul"}, broadcast(kMultiply)},
      {{"trowexpanddiv", "trowexpanddiv/leading", "tcolexpanddiv"}, broadcast(kDivide)},
      {{"trowexpandmax", "trowexpandmax/leading", "tcolexpandmax"}, broadcast(kMax)},
      {{"trowexpandmin", "trowexpandmin/leading", "tcolexpandmin"}, broadcast(kMin)},
      {{"trowexpandexpdif", "trowexpandexpdif/leading", "tcolexpandexpdif"}, broadcast(kExpOfDifference)},

  };
}

}  // namespace ptolab
