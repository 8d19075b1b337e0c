#include "compiler/graph/share_loads.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/graph/inline_producers.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

bool has_reduced_dimension(const FusedKernel& kernel) { return std::ranges::count(kernel.reduced, true) > 0; }

bool is_joinable(const FusedKernel& kernel) {
  if (kernel.product || kernel.attention || kernel.scatter || kernel.domain.empty() || kernel.is_indexed() ||
      kernel.has(ValueKind::Scan) || kernel.has(ValueKind::Sort))
    return false;
  // One choice of a tile's columns must suit all accesses.
  bool runs_along_rows = std::count(kernel.reduced.begin(), kernel.reduced.end() - 1, true) == 0;
  for_each_access(kernel, [&](const StridedAccess& access) {
    runs_along_rows = runs_along_rows && (access.strides.back() == 0 || access.strides.back() == 1);
  });
  return runs_along_rows;
}

bool is_same_value(const FusedValue& a, const FusedValue& b) {
  return a.kind == b.kind && a.element == b.element && a.op == b.op && a.operands == b.operands &&
         a.value == b.value && a.size == b.size && StridedAccess(a.access) == StridedAccess(b.access);
}

bool touches(const FusedKernel& kernel, int buffer) {
  bool found = false;
  for_each_access(kernel, [&](const StridedAccess& access) { found = found || access.buffer == buffer; });
  return found;
}

/// Nothing if that would change a result, or spare no load of a whole tile.
std::optional<FusedKernel> joined_kernel(FusedKernel first, const FusedKernel& second) {
  if (first.domain != second.domain || first.values.size() + second.values.size() > kMostInlined ||
      !is_joinable(first) || !is_joinable(second))
    return {};
  const bool holds_rows = first.domain.back().constant().value_or(INT64_MAX) <= kLongestHeldRow;
  if (first.reduced != second.reduced && !holds_rows) return {};
  if (touches(first, second.store.buffer)) return {};

  first.earlier_stores.push_back({static_cast<int>(first.values.size()) - 1, first.store});
  const auto own_values = static_cast<int>(first.values.size());
  bool spares_a_load = false;
  std::vector<int> places;
  for (FusedValue value : second.values) {
    spend_work(std::ssize(first.values));
    for (int& operand : value.operands) operand = places[operand];
    auto place = static_cast<int>(
        std::ranges::find_if(first.values,
                             [&](const FusedValue& known) { return is_same_value(known, value); }) -
        first.values.begin());
    for (const auto& [stored, access] : first.earlier_stores) {
      if (value.kind != ValueKind::Load || value.access.buffer != access.buffer) continue;
      if (StridedAccess(value.access) != StridedAccess(access)) return {};
      place = stored;
    }
    if (value.kind == ValueKind::Load && place < own_values &&
        std::ranges::count(value.access.strides, 0) == 0)
      spares_a_load = true;
    if (place == std::ssize(first.values)) first.values.push_back(std::move(value));
    places.push_back(place);
  }
  if (!spares_a_load) return {};
  if (const int last = places.back(); last + 1 != std::ssize(first.values))
    first.values.push_back({ValueKind::Map, first.values[last].element, MapOp::Copy, {last}});
  first.store = second.store;
  if (has_reduced_dimension(second)) first.reduced = second.reduced;
  for (const auto part : std::views::split(second.operators, '+')) {
    const std::string name(part.begin(), part.end());
    if (("+" + first.operators + "+").find("+" + name + "+") == std::string::npos)
      first.operators += "+" + name;
  }
  std::ranges::copy(second.nodes, std::back_inserter(first.nodes));
  return first;
}

bool stores_into(const FusedKernel& kernel, int buffer) {
  return std::ranges::any_of(kernel.stores(),
                             [&](const StoredValue& stored) { return stored.access.buffer == buffer; });
}

bool must_follow(const FusedKernel& second, const FusedKernel& first) {
  bool follows = touches(first, second.store.buffer);
  for_each_access(
      second, [&](const StridedAccess& access) { follows = follows || stores_into(first, access.buffer); });
  return follows;
}

/// A value that went through the workspace only to reach the kernel that it now shares need not be stored.
void drop_unread_stores(Dispatch& dispatch) {
  std::vector<bool> is_read(dispatch.buffers.size());
  for (const FusedKernel& kernel : dispatch.kernels)
    for_each_access(kernel, [&](const StridedAccess& access) {
      if (!kernel.stores_through(access)) is_read[access.buffer] = true;
    });
  for (FusedKernel& kernel : dispatch.kernels)
    std::erase_if(kernel.earlier_stores, [&](const StoredValue& stored) {
      const int buffer = stored.access.buffer;
      return dispatch.buffers[buffer].role == ParameterRole::Workspace && !is_read[buffer];
    });
}

}  // namespace

void share_loads(Dispatch& dispatch) {
  constexpr ptrdiff_t kMostPassed = 4;
  std::vector<FusedKernel>& made = dispatch.kernels;
  for (FusedKernel& kernel : std::exchange(made, {})) {
    bool is_joined = false;
    for (auto earlier = made.rbegin(); earlier - made.rbegin() < std::min(std::ssize(made), kMostPassed);
         ++earlier) {
      spend_work();
      std::optional<FusedKernel> both = joined_kernel(*earlier, kernel);
      is_joined = both.has_value();
      if (both) *earlier = std::move(*both);
      if (is_joined || must_follow(kernel, *earlier)) break;
    }
    if (!is_joined) made.push_back(std::move(kernel));
  }
  drop_unread_stores(dispatch);
}

}  // namespace ptolab::graphs
