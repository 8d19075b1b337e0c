#include "compiler/graph/arrange.h"

#include <algorithm>

#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

using Dimensions = std::vector<size_t>;

template <class Predicate>
Dimensions dimensions_where(const FusedKernel& kernel, Predicate&& matches) {
  Dimensions chosen;
  for (size_t d = 0; d < kernel.domain.size(); ++d)
    if (matches(d)) chosen.push_back(d);
  return chosen;
}

bool merge_one_pair(FusedKernel& kernel) {
  const size_t mergeable = kernel.domain.size() - (kernel.product ? 2 : 0);
  for (size_t outer = 0; outer < mergeable; ++outer) {
    for (size_t inner = 0; inner < kernel.domain.size(); ++inner) {
      spend_work();
      bool walked_as_one = inner != outer && kernel.reduced[inner] == kernel.reduced[outer];
      for_each_access(kernel, [&](const StridedAccess& access) {
        walked_as_one =
            walked_as_one && access.strides[outer] == access.strides[inner] * kernel.domain[inner];
      });
      if (!walked_as_one) continue;
      kernel.domain[inner] = kernel.domain[inner] * kernel.domain[outer];
      keep_dimensions(kernel, dimensions_where(kernel, [&](size_t d) { return d != outer; }));
      return true;
    }
  }
  return false;
}

/// A batch of vectors times one matrix is a product of matrices.
void make_batch_the_rows(FusedKernel& kernel, const MatrixProduct& product) {
  if (kernel.domain[kernel.row()] != 1 || product.a_step != 1) return;
  for (size_t batch = kernel.row(); batch-- > 0;) {
    if (product.b.strides[batch] != 0 || !is_positive(product.a.strides[batch])) continue;
    Dimensions order = dimensions_where(kernel, [&](size_t d) { return d != batch && d < kernel.row(); });
    order.insert(order.end(), {batch, kernel.col()});
    return keep_dimensions(kernel, order);
  }
}

size_t add_unit_dimension(FusedKernel& kernel) {
  kernel.domain.emplace_back(1);
  kernel.reduced.push_back(false);
  for_each_access(kernel, [](StridedAccess& access) { access.strides.emplace_back(0); });
  return kernel.domain.size() - 1;
}

/// The accesses that move whole tiles, the store first.
std::vector<const Access*> tile_accesses(const FusedKernel& kernel) {
  const Dimensions reduced = dimensions_where(kernel, [&](size_t d) { return kernel.reduced[d]; });
  std::vector<const Access*> accesses{&kernel.store};
  for (const StoredValue& stored : kernel.earlier_stores) accesses.push_back(&stored.access);
  for (const FusedValue& value : kernel.values)
    if (value.kind == ValueKind::Load && !kernel.scatter) accesses.push_back(&value.access);
  std::erase_if(accesses, [&](const Access* access) {
    return !reduced.empty() &&
           std::ranges::none_of(reduced, [&](size_t d) { return access->moves_along(d); });
  });
  return accesses;
}

size_t choose_columns(FusedKernel& kernel) {
  const bool scans = kernel.has(ValueKind::Scan);
  const Dimensions allowed = dimensions_where(kernel, [&](size_t d) { return !scans || !kernel.reduced[d]; });
  for (const Access* access : tile_accesses(kernel))
    for (const size_t d : allowed)
      if (access->strides[d] == 1 && !access->is_indexed_along(d)) return d;
  return allowed.empty() || kernel.scatter ? add_unit_dimension(kernel) : allowed.back();
}

size_t choose_rows(FusedKernel& kernel, size_t col) {
  constexpr int64_t kFewRows = 8;
  const bool must_reduce = !kernel.reduced[col] && std::ranges::count(kernel.reduced, true) > 0;
  const Dimensions allowed =
      dimensions_where(kernel, [&](size_t d) { return d != col && kernel.reduced[d] == must_reduce; });
  if (allowed.empty()) return add_unit_dimension(kernel);
  // What is not contiguous along the columns can still be moved whole and transposed.
  for (const Access* access : tile_accesses(kernel))
    for (const size_t d : allowed)
      if (access->strides[d] == 1 && access->strides[col] != 0 && access->strides[col] != 1) return d;
  const auto length = [&](size_t d) {
    return std::min(kernel.domain[d].constant().value_or(kFewRows), kFewRows);
  };
  return *std::max_element(allowed.rbegin(), allowed.rend(),
                           [&](size_t a, size_t b) { return length(a) < length(b); });
}

/// An instruction on a tile of short rows uses few of its lanes. If those rows lie side by side in memory,
/// the tile is better turned on its way in and out.
bool is_better_turned(const FusedKernel& kernel, size_t row, size_t col) {
  constexpr int64_t kLeastLength = 64;
  if (kernel.is_indexed() || kernel.has(ValueKind::Scan)) return false;
  int64_t widest = 8;
  // The library reduces a row of floats in seven cycles, and one of integers with the scalar unit.
  for (const FusedValue& value : kernel.values)
    if (value.kind == ValueKind::Reduce && kernel.reduced[col])
      widest = std::max<int64_t>(widest, is_float(value.element) ? 32 : 256);
  const std::optional<int64_t> width = kernel.domain[col].constant();
  bool suits =
      width > 1 && width <= widest && kernel.domain[row].constant().value_or(kLeastLength) >= kLeastLength;
  for_each_access(kernel, [&](const StridedAccess& access) {
    const Extent& down = access.strides[row];
    const Extent& across = access.strides[col];
    suits = suits &&
            (across == 0 ? down == 0 || down == 1 : across == 1 && (down == 0 || down == kernel.domain[col]));
  });
  return suits;
}

}  // namespace

void arrange_dimensions(FusedKernel& kernel) {
  if (kernel.attention || kernel.has(ValueKind::Sort)) return;
  if (kernel.product) make_batch_the_rows(kernel, *kernel.product);
  while (merge_one_pair(kernel)) continue;
  if (kernel.product) return;
  size_t col = choose_columns(kernel);
  size_t row = choose_rows(kernel, col);
  if (is_better_turned(kernel, row, col)) std::swap(row, col);
  Dimensions order = dimensions_where(kernel, [&](size_t d) { return d != row && d != col; });
  order.insert(order.end(), {row, col});
  keep_dimensions(kernel, order);
}

}  // namespace ptolab::graphs
