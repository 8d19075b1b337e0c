// What the comparisons and choices compute.
#include "sim/values/computation.h"
#include "sim/values/value_rows.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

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

/// A mask has one bit for each column of the data, the lowest first, however many of its own are valid.
TileRef mask_for(TileRef mask, int64_t cols) {
  const int64_t wanted = ceil_div(cols, int64_t{8} * size_of(mask.element));
  if (mask.layout == TileLayout())
    mask.cols = std::max(mask.cols, static_cast<int32_t>(std::min<int64_t>(wanted, mask.leading - mask.col)));
  return mask;
}

constexpr ValueFunction kCompare = in_source_type([](auto c) {
  const auto a = c.source(0);
  const auto b = c.second_operand(a);
  const Comparison comparison = comparison_of(*c.tile.op);
  const int64_t bits = int64_t{8} * size_of(c.d.element);
  const TileRef place = mask_for(c.d, a.cols);
  Matrix<int64_t> mask(place.rows, place.cols);
  for (int64_t i = 0; i < mask.rows; ++i)
    for (int64_t k = 0; k < std::min(mask.cols * bits, a.cols); ++k) {
      const bool is_true = c.element == Element::U64 ? holds(comparison, static_cast<uint64_t>(a(i, k)),
                                                             static_cast<uint64_t>(b(i, k)))
                                                     : holds(comparison, a(i, k), b(i, k));
      mask(i, k / bits) |= static_cast<int64_t>(uint64_t{is_true} << k % bits);
    }
  c.memory.write(place, mask);
});

constexpr ValueFunction kSelect = in_result_type([](auto c) {
  const Matrix<int64_t> mask = c.memory.template read<int64_t>(mask_for(c.op.source(0), c.d.cols));
  const int64_t bits = int64_t{8} * size_of(c.op.source(0).element);
  const auto a = c.source(1);
  auto b = c.tile.scalars().empty() ? c.source(2) : a;
  if (!c.tile.scalars().empty()) std::ranges::fill(b.values, c.scalar(0));
  c.generate([&](int64_t i, int64_t j) {
    return j / bits < mask.cols && (mask(i, j / bits) >> j % bits & 1) != 0 ? a(i, j) : b(i, j);
  });
});

}  // namespace

ValueRows comparing_rows() {
  return {
      {{"tcmp", "tcmps"}, kCompare},
      {{"tsel", "tsels"}, kSelect},
  };
}

}  // namespace ptolab
