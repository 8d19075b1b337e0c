// What the comparisons and choices compute.
#include "sim/values/computation.h"
#include "sim/values/value_rows.h"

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
