#include "compiler/passes/memory/packing_problem.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/tile_op.h"
#include "compiler/passes/unroll.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

// The weights only rank placements, so they are round figures and not properties of a chip.
constexpr double kFlagStallCycles = 400;       // A false dependence between pipes, on neighbouring ops.
constexpr double kStreamedBytesPerCycle = 32;  // What it waits for grows with the tile.
constexpr double kBarrierCycles = 4;           // One within a pipe, which often needs a barrier anyway.
constexpr int kNeighbours = 32;  // Buffers further apart in time than this share bytes for free.
constexpr int64_t kRepeatBytes = 256;

class Builder {
 public:
  Builder(const Program& program, const Chip& chip, const Timeline& timeline, const Buffers& buffers,
          const std::vector<int>& chosen)
      : function_(program.function),
        arch_(chip.arch),
        timeline_(timeline),
        buffers_(buffers),
        chosen_(chosen),
        uses_(chosen.size()) {
    const Space space = buffer(0).space;
    problem_.capacity = chip.capacity[space];
    problem_.alignment = chip.alignment[space];
    if (space == Space::UB) problem_.bank_period = std::max(chip.ub_bank_period, 2 * kRepeatBytes);
    for (int index = 0; index < size(); ++index) {
      item_of_[chosen[index]] = index;
      items_.push_back({buffer(index).bytes, buffer(index).first, buffer(index).last});
    }
  }

  PackingProblem run(bool exclusive) {
    for (int node = 0; node < static_cast<int>(timeline_.nodes.size()); ++node) visit(node);
    add_lifetime_clashes(exclusive);
    add_rotation_clashes();
    if (!exclusive) add_aversions();
    return std::move(problem_);
  }

 private:
  struct Use {
    int first = -1;
    int last = -1;
    unsigned final_pipes = 0;  ///< Those that touch it from its last write on.
  };

  int size() const { return static_cast<int>(chosen_.size()); }
  const Buffer& buffer(int item) const { return buffers_.list[chosen_[item]]; }
  int item_of(const TileAccess& access) const {
    const auto found = item_of_.find(buffers_.of(access));
    return found == item_of_.end() ? -1 : found->second;
  }
  int64_t offset_of(const TileAccess& access) const {
    return access.region.begin - buffer(item_of(access)).base;
  }

  double runs(int scope) const {
    double count = 1;
    for (int loop = timeline_.scopes[scope].loop; loop != 0; loop = timeline_.outer_loop(loop)) {
      const Range trips = timeline_.scopes[loop].trips;
      count *= trips.low == trips.high ? static_cast<double>(trips.high) : 4;
    }
    return std::clamp(count, 1.0, 1e12);
  }

  void visit(int index) {
    const Node& node = timeline_.nodes[index];
    for (const TileAccess& access : node.tiles) {
      if (access.role == AccessRole::LibraryScratch && problem_.bank_period != 0)
        problem_.capacity = std::min(problem_.capacity, access.region.begin);
      const int item = item_of(access);
      if (item < 0) continue;
      Use& use = uses_[item];
      if (use.first < 0) use.first = index;
      use.last = index;
      use.final_pipes = (access.writes ? 0 : use.final_pipes) | 1U << static_cast<int>(node.pipe);
      if (node.pipe == Pipe::V) items_[item].misalignment_cycles += repeats(access, node) / 4;
    }
    if (node.pipe != Pipe::V || node.tiles.size() < 3 || node.op->info->cost != CostClass::Binary) return;
    const int a = item_of(node.tiles[0]);
    const int b = item_of(node.tiles[1]);
    if (a < 0 || b < 0 || a == b) return;
    const int64_t shift = offset_of(node.tiles[0]) - offset_of(node.tiles[1]);
    items_[a].bank_partners.push_back({b, shift, repeats(node.tiles[0], node)});
    items_[b].bank_partners.push_back({a, -shift, repeats(node.tiles[0], node)});
  }

  double repeats(const TileAccess& access, const Node& node) const {
    const TileRef& tile = access.largest;
    return runs(node.scope) * tile.rows * tile.cols * size_of(tile.element) / kRepeatBytes;
  }

  /// How far above `dying` the item `born` may lie, if one op ends the first and begins the second in place.
  std::optional<int64_t> in_place(int dying, int born) const {
    const int index = items_[born].first;
    if (items_[dying].last != index || uses_[born].first != index || uses_[dying].last != index)
      return std::nullopt;
    const Node& node = timeline_.nodes[index];
    const auto to = std::find_if(node.tiles.begin(), node.tiles.end(),
                                 [&](const TileAccess& access) { return item_of(access) == born; });
    if (node.op->code() != OpCode::Tile || to->role != AccessRole::Destination) return std::nullopt;
    const auto is_fixed = [](const TileAccess& access) {
      return access.address.is_constant() && access.origin.rows.is_constant() &&
             access.origin.cols.is_constant();
    };
    std::optional<int64_t> shift;
    for (const TileAccess& from : node.tiles) {
      if (&from == &*to || (item_of(from) != dying && item_of(from) != born)) continue;
      if (from.writes || !TileOp(*node.op, function_, arch_).may_overwrite(from.index) || !is_fixed(from) ||
          !is_fixed(*to) || from.largest.layout != to->largest.layout ||
          from.largest.leading != to->largest.leading ||
          (from.largest.layout.boxed() && from.largest.element != to->largest.element))
        return std::nullopt;
      const int64_t needed = offset_of(from) - offset_of(*to);
      if (shift.value_or(needed) != needed || needed % problem_.alignment != 0) return std::nullopt;
      shift = needed;
    }
    return shift;
  }

  void clash(int a, int b, std::optional<int64_t> b_above_a = {}) {
    items_[b].clashes.push_back({a, b_above_a});
    items_[a].clashes.push_back({b, b_above_a ? std::optional(-*b_above_a) : std::nullopt});
  }

  /// Whether the items live on opposite sides of a branch that runs once at most.
  bool never_both_run(int earlier, int later) const {
    const PackingItem& a = items_[earlier];
    const PackingItem& b = items_[later];
    if (uses_[earlier].first < 0 || uses_[later].first < 0) return false;
    int side = timeline_.nodes[uses_[earlier].first].scope;
    while (side != 0 && timeline_.scopes[side].op_end < b.first) side = timeline_.scopes[side].parent;
    const Scope& then = timeline_.scopes[side];
    if (then.kind != ScopeKind::Then || !then.contains(a.first) || !then.contains(a.last) ||
        b.first <= then.end || b.last >= then.op_end)
      return false;
    for (int loop = then.loop; loop != 0; loop = timeline_.outer_loop(loop))
      if (timeline_.scopes[loop].trips.high > 1) return false;
    return true;
  }

  void add_lifetime_clashes(bool exclusive) {
    std::vector<int> order(size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int item) { return items_[item].first; });

    std::vector<int> live;
    bool any_spared = false;
    for (const int item : order) {
      if (!exclusive) std::erase_if(live, [&](int other) { return items_[other].last < items_[item].first; });
      int64_t bytes = 0;
      for (const int other : live) {
        spend_work();
        if (exclusive && never_both_run(other, item)) {
          any_spared = true;
          continue;
        }
        clash(other, item, exclusive ? std::nullopt : in_place(other, item));
        bytes += items_[other].bytes;
      }
      // Far past any fit, listing further clashes would only take quadratic time.
      constexpr size_t kManyLive = 64;
      if (live.size() < kManyLive || bytes <= 2 * problem_.capacity || any_spared) live.push_back(item);
    }
  }

  void add_rotation_clashes() {
    std::map<int64_t, std::vector<std::pair<int, int64_t>>> rotations;
    for (int item = 0; item < size(); ++item) {
      for (const Value member : buffer(item).members) {
        const Op& op = *timeline_.allocations.at(member).op;
        const std::optional<int64_t> rotation = op.attributes.integer(kRotation, op.location);
        if (!rotation) continue;
        const int64_t slot = op.attributes.integer(kSlot, op.location).value_or(0);
        for (const auto& [other, other_slot] : rotations[*rotation])
          if (other_slot != slot) clash(other, item);
        rotations[*rotation].emplace_back(item, slot);
        break;
      }
    }
  }

  /// The cost of `later` having to wait for `earlier`, `distance` ops after that was last used.
  double false_dependence(int earlier, int later, int distance, int scope) const {
    const unsigned writer = 1U << static_cast<int>(timeline_.nodes[uses_[later].first].pipe);
    const double cycles =
        uses_[earlier].final_pipes == writer
            ? kBarrierCycles
            : kFlagStallCycles + static_cast<double>(items_[earlier].bytes) / kStreamedBytesPerCycle;
    const double nearness = 8.0 / (8 + std::max(distance, 0));
    return cycles * runs(scope) * nearness * nearness;
  }

  /// For each node, how many ops run before it, counting both sides of a branch from the same start.
  std::vector<int> steps_before_nodes() const {
    std::unordered_map<int, const Scope*> else_sides;
    for (const Scope& scope : timeline_.scopes)
      if (scope.kind == ScopeKind::Else) else_sides[scope.begin] = else_sides[scope.end] = &scope;
    std::vector<int> steps;
    int count = 0;
    for (int node = 0; node < static_cast<int>(timeline_.nodes.size()); ++node) {
      steps.push_back(count);
      if (timeline_.nodes[node].kind == NodeKind::Work) ++count;
      if (!else_sides.contains(node)) continue;
      const Scope& side = *else_sides[node];
      count = node == side.begin ? steps[side.op_begin] : std::max(count, steps[side.begin]);
    }
    return steps;
  }

  void add_aversions() {
    const std::vector<int> steps = steps_before_nodes();
    std::vector<int> order;
    for (int item = 0; item < size(); ++item)
      if (uses_[item].first >= 0) order.push_back(item);
    std::ranges::stable_sort(order, {}, [&](int item) { return uses_[item].first; });
    const auto avert = [&](int a, int b, double cycles) {
      items_[a].aversions.push_back({b, cycles});
      items_[b].aversions.push_back({a, cycles});
    };
    for (size_t i = 0; i < order.size(); ++i) {
      for (size_t j = i + 1; j < std::min(order.size(), i + kNeighbours); ++j) {
        const Use& a = uses_[order[i]];
        const Use& b = uses_[order[j]];
        const int scope = timeline_.common_scope(a.last, b.first);
        const bool opposite_sides = b.first < timeline_.item_of(a.last, scope).second;
        if (a.last <= b.first && !opposite_sides)
          avert(order[i], order[j],
                false_dependence(order[i], order[j], steps[b.first] - steps[a.last], scope));
      }
    }
    // The same again across the back edge of each loop.
    for (int index = 1; index < static_cast<int>(timeline_.scopes.size()); ++index) {
      const Scope& loop = timeline_.scopes[index];
      if (loop.kind != ScopeKind::Loop || loop.trips.high < 2) continue;
      const auto starts_after = [&](int node) {
        return std::ranges::partition_point(order, [&](int item) { return uses_[item].first <= node; });
      };
      const auto first = starts_after(loop.begin);
      const auto end = starts_after(loop.end);
      for (auto early = first; early != end && early - first < kNeighbours; ++early)
        for (auto late = end - 1; late != early && (end - late) + (early - first) < kNeighbours; --late)
          if (uses_[*early].last <= uses_[*late].first && uses_[*late].last < loop.end)
            avert(*early, *late,
                  false_dependence(*late, *early,
                                   steps[loop.end] - steps[uses_[*late].last] + steps[uses_[*early].first] -
                                       steps[loop.begin],
                                   index));
    }
  }

  const Function& function_;
  Arch arch_;
  const Timeline& timeline_;
  const Buffers& buffers_;
  const std::vector<int>& chosen_;
  std::vector<Use> uses_;
  std::unordered_map<int, int> item_of_;
  PackingProblem problem_;
  std::vector<PackingItem>& items_ = problem_.items;
};

}  // namespace

PackingProblem packing_problem(const Program& program, const Chip& chip, const Timeline& timeline,
                               const Buffers& buffers, const std::vector<int>& chosen, bool exclusive) {
  return Builder(program, chip, timeline, buffers, chosen).run(exclusive);
}

}  // namespace ptolab
