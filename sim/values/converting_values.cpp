// What conversions compute.
#include <concepts>
#include <limits>

#include "sim/values/computation.h"
#include "sim/values/pairs.h"
#include "sim/values/value_rows.h"

namespace ptolab {
namespace {

template <class T>
Matrix<T> numbers_to_convert(Computation<T>& c) {
  const int64_t cols = int64_t{c.d.cols} * (is_pair(c.d.element) ? 2 : 1);
  Matrix<T> given = [&] {
    if constexpr (std::integral<T>)
      return c.source(0);
    else
      return read_numbers(c.memory, c.op.source(0));
  }();
  if (given.cols >= cols) return given;
  // With pairs on one side, the source is read over its own valid columns, which may be too few.
  Matrix<T> padded(given.rows, cols);
  for (int64_t i = 0; i < given.rows; ++i) std::copy_n(&given(i, 0), given.cols, &padded(i, 0));
  return padded;
}

constexpr ValueFunction kConvert = in_source_type([]<class T>(Computation<T> c) {
  const Matrix<T> a = numbers_to_convert(c);
  const Element to = c.d.element;
  const Rounding rounding = rounding_of(c.tile);
  const bool saturate = saturates(*c.tile.op);
  const auto real = [&](int64_t i, int64_t j) {
    return c.element == Element::U64 ? static_cast<double>(static_cast<uint64_t>(a(i, j)))
                                     : static_cast<double>(a(i, j));
  };
  if (is_small_float(to)) return write_codes(c.memory, c.d, to, rounding, real);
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

}  // namespace

ValueRows converting_rows() {
  return {
      {{"tcvt"}, kConvert},
  };
}

}  // namespace ptolab
