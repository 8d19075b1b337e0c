#include "compiler/analysis/buffers.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>

#include "compiler/ir/entry_arguments.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

/// A strided region with more runs than this is followed as its whole span.
constexpr int64_t kMostRuns = 64;
/// Beyond this many demands, those of one tile are joined, which can only lengthen its life.
constexpr size_t kManyDemands = 1024;

/// Bytes that a later read still needs a writer for.
struct Demand {
  Space space;
  int64_t begin;
  int64_t end;
  Value root;
  /// The read, for as long as its formulas mean what they meant there.
  const TileAccess* read;
  auto operator<=>(const Demand&) const = default;
};
using Demands = std::vector<Demand>;

/// Walks the timeline backwards, handing each read's bytes to the writes before it.
class Liveness {
 public:
  explicit Liveness(const Timeline& timeline) : timeline_(timeline), sets_(timeline.allocations.size()) {
    for (const auto& [root, allocation] : timeline.allocations)
      set_of_.emplace(root, static_cast<int>(set_of_.size()));
    for (int scope = 1; scope < static_cast<int>(timeline.scopes.size()); ++scope)
      ending_at_[timeline.scopes[scope].end] = scope;
    for (int index = 0; index < std::ssize(timeline.nodes); ++index)
      if (const Node& node = timeline.nodes[index];
          node.kind == NodeKind::Allocation && timeline.allocations.at(node.op->results[0]).yielded)
        yielded_from_[node.op->results[0]] = index;
  }

  Buffers run() {
    const Demands unwritten = through(0, {});
    Buffers buffers;
    std::map<size_t, int> by_set;
    const auto buffer_of = [&](Value root, int node) -> Buffer& {
      const auto [entry, added] =
          by_set.try_emplace(sets_.find_set(set_of_.at(root)), static_cast<int>(buffers.list.size()));
      if (added) buffers.list.push_back({.first = node, .last = node});
      if (buffers.of_allocation.emplace(root, entry->second).second)
        add_member(buffers.list[entry->second], root);
      return buffers.list[entry->second];
    };
    // The other core writes to a FIFO's ring at any time, and an argument's tile is the caller's.
    const int end = timeline_.scopes[0].end;
    for (const auto& [root, allocation] : timeline_.allocations)
      if (allocation.op->code() == OpCode::ReserveBuffer || allocates_argument(*allocation.op))
        buffer_of(root, 0).last = end;
    for (int node = 0; node < end; ++node) {
      for (const TileAccess& access : timeline_.nodes[node].tiles) {
        if (access.root == kNoValue) continue;
        Buffer& buffer = buffer_of(access.root, node);
        buffer.last = std::max(buffer.last, node);
      }
    }
    for (const Demand& demand : unwritten) buffer_of(demand.root, 0).first = 0;
    for (const auto& [loop, root] : live_at_start_) {
      Buffer& buffer = buffer_of(root, 0);
      buffer.first = std::min(buffer.first, timeline_.scopes[loop].begin);
      buffer.last = std::max(buffer.last, timeline_.scopes[loop].end);
    }
    for (const auto& [loop, root] : live_across_)
      buffers.live_across[loop].insert(buffers.of_allocation.at(root));
    tie_scales(buffers);
    return buffers;
  }

 private:
  void tie_scales(Buffers& buffers) const {
    for (const Node& node : timeline_.nodes) {
      for (size_t i = 1; i < node.tiles.size(); ++i) {
        const TileAccess& data = node.tiles[i - 1];
        const TileAccess& scales = node.tiles[i];
        if (!holds_scales(scales.space()) || scales.writes || buffers.of(data) < 0 || buffers.of(scales) < 0)
          continue;
        buffers.scaled.emplace(scales.root, data.root);
        Buffer& x = buffers.list[buffers.of(data)];
        Buffer& y = buffers.list[buffers.of(scales)];
        x.first = y.first = std::min(x.first, y.first);
        x.last = y.last = std::max(x.last, y.last);
        for (auto& [loop, live] : buffers.live_across)
          if (live.contains(buffers.of(data)) || live.contains(buffers.of(scales)))
            live.insert({buffers.of(data), buffers.of(scales)});
      }
    }
  }

  void add_member(Buffer& buffer, Value root) const {
    const Allocation& allocation = timeline_.allocations.at(root);
    const bool is_first = buffer.members.empty();
    const int64_t end =
        std::max(allocation.address.high + allocation.bytes, is_first ? 0 : buffer.base + buffer.bytes);
    buffer.space = allocation.space;
    buffer.base = is_first ? allocation.address.low : std::min(buffer.base, allocation.address.low);
    buffer.bytes = end - buffer.base;
    buffer.members.push_back(root);
  }

  void keep_together(Value a, Value b) { sets_.union_set(set_of_.at(a), set_of_.at(b)); }

  static Demands joined(Demands a, const Demands& b) {
    a.insert(a.end(), b.begin(), b.end());
    std::sort(a.begin(), a.end());
    a.erase(std::unique(a.begin(), a.end()), a.end());
    return a;
  }

  static void coarsen(Demands& demands) {
    std::map<Value, Demand> by_root;
    for (const Demand& demand : demands) {
      Demand& hull = by_root.try_emplace(demand.root, demand).first->second;
      hull = {demand.space, std::min(hull.begin, demand.begin), std::max(hull.end, demand.end), demand.root,
              hull.read == demand.read ? demand.read : nullptr};
    }
    demands.clear();
    for (const auto& [root, hull] : by_root) demands.push_back(hull);
  }

  /// The demands at the start of a scope, given those at its end.
  Demands through(int scope, Demands demands) {
    for (int index = timeline_.scopes[scope].end - 1; index > timeline_.scopes[scope].begin; --index) {
      const Node& node = timeline_.nodes[index];
      spend_work(1 + std::ssize(demands));
      if (node.kind == NodeKind::Marker) {
        const int inner = ending_at_.at(index);
        const Scope& last = timeline_.scopes[inner];
        demands = last.kind == ScopeKind::Loop
                      ? through_loop(inner, demands)
                      : joined(through(inner, demands), through(ending_at_.at(last.begin), demands));
        index = last.op_begin;
        if (!yielded_from_.empty())
          std::erase_if(demands, [&](const Demand& d) { return is_born_in(last, d.root); });
      } else if (node.kind == NodeKind::Allocation) {
        if (timeline_.allocations.at(node.op->results[0]).carried) continue;
        std::erase_if(demands, [&](const Demand& demand) { return demand.root == node.op->results[0]; });
      } else {
        step_over(node, demands);
      }
    }
    return demands;
  }

  /// Whether a tile that the scope's op passes on has no contents before that op.
  bool is_born_in(const Scope& scope, Value root) const {
    const auto node = yielded_from_.find(root);
    return node != yielded_from_.end() && scope.op_begin < node->second && node->second < scope.op_end &&
           (!timeline_.allocations.at(root).carried || timeline_.scopes[scope.parent].loop == 0);
  }

  Demands through_loop(int loop, const Demands& after) {
    // What an iteration asks of earlier ones does not depend on what follows, so it is worked out once.
    if (!asked_by_iteration_.contains(loop)) asked_by_iteration_[loop] = leaving(loop, through(loop, {}));
    const Demands at_end = joined(asked_by_iteration_[loop], after);
    for (const Demand& demand : at_end) live_across_.emplace(loop, demand.root);
    Demands at_start = leaving(loop, through(loop, at_end));
    for (const Demand& demand : at_start) live_at_start_.emplace(loop, demand.root);
    subtract_sweeps(loop, at_start);
    at_start = joined(std::move(at_start), asked_by_iteration_[loop]);
    return timeline_.scopes[loop].trips.low > 0 ? at_start : joined(std::move(at_start), after);
  }

  Demands leaving(int loop, Demands demands) const {
    for (Demand& demand : demands) {
      if (demand.read == nullptr) continue;
      const TileAccess& read = *demand.read;
      for (const Linear* form :
           {&read.address, &read.origin.rows, &read.origin.cols, &read.shape.rows, &read.shape.cols})
        if (timeline_.within(timeline_.scalars.loop_of(*form), loop)) demand.read = nullptr;
    }
    return demands;
  }

  /// A loop that writes the next rows of a tile in each of a known number of iterations writes them all.
  void subtract_sweeps(int index, Demands& demands) const {
    const Scope& loop = timeline_.scopes[index];
    if (!loop.constant_step || loop.trips.low != loop.trips.high) return;
    for (int node = loop.begin + 1; node < loop.end; ++node) {
      if (timeline_.nodes[node].scope != index) continue;
      for (const TileAccess& write : timeline_.nodes[node].tiles) {
        if (!overwrites(timeline_.nodes[node], write) || !write.address.is_constant() ||
            !write.shape.rows.is_constant() || !write.shape.cols.is_constant())
          continue;
        const auto sweeps = [&](const Linear& moving, const Linear& size, const Linear& still) {
          return still.is_constant() && moving.terms.size() == 1 &&
                 moving.factor_of(loop.counter) == size.constant;
        };
        if (sweeps(write.origin.rows, write.shape.rows, write.origin.cols) ||
            sweeps(write.origin.cols, write.shape.cols, write.origin.rows))
          subtract(write, demands);
      }
    }
  }

  /// Whether all of the access's shape gets new contents. Boxes count only when they are written whole.
  static bool overwrites(const Node& node, const TileAccess& access) {
    const TileRef& tile = access.largest;
    return access.role == AccessRole::Destination && !node.only_orders &&
           tile.rows % tile.layout.box_rows == 0 && tile.cols % tile.layout.box_cols == 0;
  }

  static void subtract(const TileAccess& write, Demands& demands) {
    const Region& region = write.region;
    for (int64_t run = 0; run < (region.count <= kMostRuns ? region.count : 0); ++run) {
      const int64_t begin = region.begin + run * region.pitch;
      const int64_t end = begin + region.run;
      for (size_t i = 0, count = demands.size(); i < count; ++i) {
        if (demands[i].space != write.space() || demands[i].end <= begin || end <= demands[i].begin) continue;
        Demand tail = demands[i];
        tail.begin = end;
        demands[i].end = begin;
        if (tail.begin < tail.end) demands.push_back(tail);
      }
      std::erase_if(demands, [](const Demand& demand) { return demand.begin >= demand.end; });
    }
  }

  /// Whether the write covers the read whatever their formulas come to.
  bool covers(const TileAccess& write, const TileAccess& read) const {
    if (write.largest.layout.column_major == read.largest.layout.column_major)
      return covers_upright(write, read);
    // PyPTO transposes a matrix by reading its bytes under the mirrored layout.
    TileAccess mirrored = read;
    mirrored.largest = transposed(read.largest);
    std::swap(mirrored.origin.rows, mirrored.origin.cols);
    std::swap(mirrored.shape.rows, mirrored.shape.cols);
    return covers_upright(write, mirrored);
  }

  bool covers_upright(const TileAccess& write, const TileAccess& read) const {
    const auto at_least = [&](const Linear& x, const Linear& y) {
      return x == y || timeline_.scalars.range(x).low >= timeline_.scalars.range(y).high;
    };
    const TileRef& a = write.largest;
    const TileRef& b = read.largest;
    if (a.layout != b.layout || a.leading != b.leading || size_of(a.element) != size_of(b.element) ||
        write.address != read.address)
      return false;
    if (write.origin == read.origin)
      return at_least(write.shape.rows, read.shape.rows) && at_least(write.shape.cols, read.shape.cols);
    const auto spans = [&](const Linear& origin, const Linear& size, const Linear& read_origin,
                           const Linear& read_size) {
      const Range needed =
          timeline_.scalars.range(read_origin) + Range{0, timeline_.scalars.range(read_size).high};
      return origin.constant <= needed.low && needed.high <= origin.constant + size.constant;
    };
    return write.exact && spans(write.origin.rows, write.shape.rows, read.origin.rows, read.shape.rows) &&
           spans(write.origin.cols, write.shape.cols, read.origin.cols, read.shape.cols);
  }

  void step_over(const Node& node, Demands& demands) {
    for (const TileAccess& write : node.tiles) {
      if (write.role != AccessRole::Destination || write.root == kNoValue) continue;
      for (const Demand& demand : demands)
        if (demand.space == write.space() && demand.begin < write.region.end() &&
            write.region.begin < demand.end)
          keep_together(demand.root, write.root);
      std::erase_if(demands, [&](const Demand& demand) {
        return demand.read != nullptr && demand.space == write.space() && covers(write, *demand.read);
      });
      if (write.exact && overwrites(node, write)) subtract(write, demands);
      // A copy onto itself is free, and A2/A3 accumulates only in place.
      const OpDef& def = *node.op->info;
      for (const TileAccess& read : node.tiles)
        if ((def.skips_self_copy || def.count(OperandRole::Accumulator) > 0) && read.root != kNoValue &&
            read.space() == write.space() &&
            (read.address == write.address ||
             ((read.chosen || write.chosen) && read.largest.address == write.largest.address)))
          keep_together(read.root, write.root);
    }
    for (const TileAccess& read : node.tiles) {
      if (read.writes || read.root == kNoValue) continue;
      const Region& region = read.region;
      if (region.count > kMostRuns)
        demands.push_back({read.space(), region.begin, region.end(), read.root, &read});
      for (int64_t run = 0; run < (region.count <= kMostRuns ? region.count : 0); ++run) {
        const int64_t begin = region.begin + run * region.pitch;
        demands.push_back({read.space(), begin, begin + region.run, read.root, &read});
      }
    }
    if (demands.size() > kManyDemands) coarsen(demands);
  }

  const Timeline& timeline_;
  std::unordered_map<Value, int> set_of_;
  boost::disjoint_sets_with_storage<> sets_;
  std::unordered_map<int, int> ending_at_;
  std::unordered_map<Value, int> yielded_from_;  ///< The nodes that allocate tiles which are passed on.
  std::map<int, Demands> asked_by_iteration_;
  std::set<std::pair<int, Value>> live_at_start_;
  std::set<std::pair<int, Value>> live_across_;
};

}  // namespace

Buffers find_buffers(const Timeline& timeline) { return Liveness(timeline).run(); }

}  // namespace ptolab
