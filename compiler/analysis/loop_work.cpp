#include "compiler/analysis/loop_work.h"

#include <algorithm>

#include "compiler/analysis/vector_calls.h"

namespace ptolab {
namespace {

/// The node at its largest, with a dense window if the strides are not known.
Work largest_work(const Node& node) {
  Work work = work_of(*node.op);
  for (const TileAccess& access : node.tiles) {
    const int priced = access.role == AccessRole::Source ? work.source_count : 1;
    if (access.role == AccessRole::LibraryScratch || access.index >= priced) continue;
    TileRef& tile = access.role == AccessRole::Destination ? work.destination
                    : access.role == AccessRole::Scratch   ? work.scratch
                                                           : work.sources[access.index];
    tile = access.largest;
    tile.address = 0;
  }
  if (node.globals.empty()) return work;
  const TileRef& tile = work.global_use == GlobalUse::Read ? work.destination : work.sources[0];
  const std::vector<GlobalAccess::Dimension>& dimensions = node.globals[0].dimensions;
  const int64_t size = size_of(node.globals[0].element);
  const auto stride = [&](size_t from_last, int64_t dense) {
    const Linear* known =
        from_last < dimensions.size() ? &dimensions[dimensions.size() - 1 - from_last].stride : nullptr;
    return size * (known != nullptr && known->is_constant()
                       ? std::clamp<int64_t>(known->constant, 1, INT32_MAX)
                       : dense);
  };
  work.global = {.element = node.globals[0].element,
                 .rows = tile.rows,
                 .cols = tile.cols,
                 .col_stride = stride(0, 1),
                 .row_dimensions = {{{tile.rows, stride(1, tile.cols)}}}};
  return work;
}

}  // namespace

CountedWork work_of_node(const Timeline& timeline, const Node& node, int outer, const VectorCalls& calls) {
  constexpr int64_t kGuessedTrips = 4;
  CountedWork item{largest_work(node), node.pipe};
  for (int scope = node.scope; scope != outer; scope = timeline.scopes[scope].parent) {
    const Scope& inner = timeline.scopes[scope];
    if (inner.kind == ScopeKind::Loop)
      item.count *= static_cast<double>(std::clamp(kGuessedTrips, inner.trips.low, inner.trips.high));
    else if (!inner.op->regions[1].ops.empty())
      item.count /= 2;
  }
  if (node.pipe == Pipe::V) calls.describe(*node.op, item.work);
  return item;
}

NodeTime time_of_node(const Timeline& timeline, const Node& node, int outer, const VectorCalls& calls,
                      const Chip& chip) {
  if (node.op->code() != OpCode::Tile || node.prepares) return {};
  CountedWork work = work_of_node(timeline, node, outer, calls);
  const double runs = std::exchange(work.count, 1);
  const LoopBody body({&work, 1}, chip);
  Loop alone{.body = &body, .computing = bit_of(node.pipe)};
  const double busy = estimate({alone}, chip).cycles;
  alone.shared.count = 1;
  return {runs * busy, estimate({alone}, chip).cycles - busy};
}

std::vector<CountedWork> work_of_iteration(const Timeline& timeline, int loop, const VectorCalls& calls) {
  std::vector<CountedWork> items;
  for (int index = timeline.scopes[loop].begin + 1; index < timeline.scopes[loop].end; ++index)
    if (const Node& node = timeline.nodes[index]; node.op->code() == OpCode::Tile && !node.prepares)
      items.push_back(work_of_node(timeline, node, loop, calls));
  return items;
}

}  // namespace ptolab
