// What the reductions compute.
#include "sim/values/formulas.h"
#include "sim/values/value_rows.h"

namespace ptolab {
namespace {

using namespace formulas;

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

/// The index is the last destination. Any other takes the element.
template <bool kLargest>
constexpr ValueFunction kPlace = in_source_type([]<class T>(Computation<T> c) {
  const bool by_row = c.op.work.cost_class == CostClass::RowReduce;
  const Matrix<T> a = c.memory.template read<T>(by_row ? c.op.source(0) : transposed(c.op.source(0)));
  Matrix<int64_t> places(c.d.rows, c.d.cols);
  Matrix<T> best(c.d.rows, c.d.cols);
  for (int64_t line = 0; line < a.rows; ++line) {
    int64_t& place = places.values[line];
    for (int64_t k = 1; k < a.cols; ++k)
      if (beats<kLargest>(c.element, a(line, k), a(line, place))) place = k;
    best.values[line] = a(line, place);
  }
  if (c.op.destination_count() > 1) c.memory.write(c.d, best);
  c.memory.write(c.op.destination(c.op.destination_count() - 1), places);
});

}  // namespace

ValueRows reducing_rows() {
  return {
      {{"trowsum", "tcolsum"}, reduce(kAdd)},
      {{"trowmax", "tcolmax"}, reduce(kMax)},
      {{"trowmin", "tcolmin"}, reduce(kMin)},
      {{"trowprod", "tcolprod"}, reduce(kMultiply)},
      {{"trowargmax", "trowargmax/value", "tcolargmax", "tcolargmax/value"}, kPlace<true>},
      {{"trowargmin", "trowargmin/value", "tcolargmin", "tcolargmin/value"}, kPlace<false>},
  };
}

}  // namespace ptolab
