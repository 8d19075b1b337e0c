// What the partial ops compute. Where neither source is valid, which is illegal, they give 0.
#include "sim/values/formulas.h"
#include "sim/values/value_rows.h"

namespace ptolab {
namespace {

using namespace formulas;

template <class T>
bool covers(const Matrix<T>& part, int64_t i, int64_t j) {
  return i < part.rows && j < part.cols;
}

template <class Formula>
constexpr ValueFunction partial(Formula) {
  return in_result_type([]<class T>(Computation<T> c) {
    const Matrix<T> a = c.source(0);
    const Matrix<T> b = c.source(1);
    c.generate([&](int64_t i, int64_t j) {
      if (!covers(a, i, j)) return covers(b, i, j) ? b(i, j) : T(0);
      return covers(b, i, j) ? evaluate<Formula>(c.element, a(i, j), b(i, j)) : a(i, j);
    });
  });
}

template <bool kLargest>
constexpr ValueFunction kWithPlaces = in_result_type([]<class T>(Computation<T> c) {
  const std::array values{c.source(0), c.source(1)};
  const std::array places{c.memory.template read<int64_t>(c.op.source(2)),
                          c.memory.template read<int64_t>(c.op.source(3))};
  const auto& [a, b] = values;
  Matrix<T> kept(c.d.rows, c.d.cols);
  Matrix<int64_t> kept_places(c.d.rows, c.d.cols);
  for (int64_t i = 0; i < kept.rows; ++i)
    for (int64_t j = 0; j < kept.cols; ++j) {
      const int side =
          covers(b, i, j) && (!covers(a, i, j) || beats<kLargest>(c.element, b(i, j), a(i, j))) ? 1 : 0;
      if (!covers(values[side], i, j)) continue;
      kept(i, j) = values[side](i, j);
      kept_places(i, j) = places[side](i, j);
    }
  c.memory.write(c.d, kept);
  c.memory.write(c.op.destination(1), kept_places);
});

}  // namespace

ValueRows partial_rows() {
  return {
      {{"tpartadd"}, partial(kAdd)},        {{"tpartmul"}, partial(kMultiply)},
      {{"tpartmax"}, partial(kMax)},        {{"tpartmin"}, partial(kMin)},
      {{"tpartargmax"}, kWithPlaces<true>}, {{"tpartargmin"}, kWithPlaces<false>},
  };
}

}  // namespace ptolab
