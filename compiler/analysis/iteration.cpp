#include "compiler/analysis/iteration.h"

#include "compiler/analysis/aliasing.h"
#include "compiler/ir/loops.h"
#include "models/estimate/loop_estimate.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

/// Every two are compared.
constexpr size_t kMostNodes = 512;

template <class Visit>
void walk_op(const Op& op, Visit&& visit) {
  visit(op);
  for (const Block& region : op.regions) walk(region, visit);
}

class IterationAnalyser {
 public:
  IterationAnalyser(const Op& loop, const ProgramFacts& facts)
      : facts_(facts),
        function_(facts.program.function),
        timeline_(facts.timeline()),
        carried_(carried_by(loop)),
        body_(loop.regions[0].ops.data(), loop.regions[0].ops.size() - (carried_.empty() ? 0 : 1)),
        made_{&loop, facts.graphs.scope_of(loop), facts.scope_of(loop).trips,
              std::vector<Iteration::Part>(body_.size() + carried_.size())} {
    if (const auto live = facts.buffers.live_across.find(made_.scope);
        live != facts.buffers.live_across.end())
      lasting_ = live->second;
  }

  Iteration run(bool tiles_move) {
    gather_parts();
    if (made_.part_of.size() > kMostNodes)
      refuse(fmt::format("it has more than {} ops on pipes", kMostNodes));
    if (made_.obstacle.empty()) sort_out_rings();
    if (!made_.obstacle.empty()) return std::move(made_);
    tie_values();
    for (const auto& [from, first] : made_.part_of) {
      spend_work(std::ssize(made_.part_of));
      for (const auto& [to, second] : made_.part_of) {
        if (first < second) compare_nodes(from, to, false);
        compare_nodes(from, to, true);
      }
    }
    order_shared_memory();
    find_own_buffers(made_, facts_, lasting_, tiles_move);
    return std::move(made_);
  }

 private:
  void refuse(std::string reason) {
    if (made_.obstacle.empty()) made_.obstacle = std::move(reason);
  }

  void gather_parts() {
    std::unordered_map<const Op*, int> parts;
    for (int part = 0; part < std::ssize(body_); ++part) {
      made_.parts[part].is_load = is_load(body_[part]);
      walk_op(body_[part], [&](const Op& op) {
        spend_work();
        parts[&op] = part;
        made_.parts[part].uses_fifo |= uses_fifo(op);
        if (!facts_.graphs.is_understood(op) && !uses_fifo(op) && op.code() != OpCode::Yield)
          refuse(fmt::format("nothing may pass {} on {}", op.info->name, line_name(op.location)));
        for (const Value result : op.results) definers_[result] = part;
        if (op.code() == OpCode::SetValidShape) reshaped_here_.insert(op.operands[0]);
      });
    }
    for (int i = 0; i < std::ssize(carried_); ++i) definers_[carried_[i].argument] = part_of_carried(i);
    const Scope& scope = timeline_.scopes[made_.scope];
    for (int index = scope.begin + 1; index < scope.end; ++index) {
      const Node& node = timeline_.nodes[index];
      if (node.kind != NodeKind::Work) continue;
      Iteration::Part& part = made_.parts[made_.part_of[index] = parts.at(node.op)];
      part.nodes.push_back(index);
      part.pipes |= bit_of(node.pipe);
      for (const TileAccess& access : node.tiles)
        if (access.root == kNoValue && access.role != AccessRole::LibraryScratch)
          refuse(fmt::format("a tile on {} has no allocation of its own", line_name(node.op->location)));
    }
  }

  int part_of_carried(int place) const { return static_cast<int>(body_.size()) + place; }

  /// A popped tile stays with its pop, so a ring's bytes bind nothing. That fails if a tile outlives its
  /// iteration, or if other tiles lie on the ring.
  void sort_out_rings() {
    for (const auto& [index, part] : made_.part_of)
      if (const Node& node = timeline_.nodes[index];
          node.op->code() == OpCode::Pop || node.op->code() == OpCode::Free)
        for (const TileAccess& access : node.tiles) rings_.insert(facts_.buffers.of(access));
    if (rings_.empty()) return;
    lasting_.insert(rings_.begin(), rings_.end());
    for (const int ring : rings_)
      if (const std::vector<Value>& members = facts_.buffers.list[ring].members;
          members.size() > 1 || timeline_.allocations.at(members[0]).yielded)
        refuse("a FIFO's ring is also reached through other tiles");
    walk(made_.loop->regions[0], [&](const Op& op) {
      for (const Value operand : op.operands)
        if (const auto origin = facts_.definitions.find(facts_.origin_of(operand));
            origin != facts_.definitions.end() && origin->second->code() == OpCode::Pop &&
            !definers_.contains(origin->first) && pops_in_loop(facts_.fifos.of(*origin->second)))
          refuse(fmt::format("{} reads a tile that was popped before the loop", line_name(op.location)));
    });
  }

  bool pops_in_loop(const Fifo& fifo) const {
    return timeline_.scopes[made_.scope].pops.contains(fifo.channel());
  }

  bool can_be_copied(const Op& op) const {
    const auto is_tile = [&](Value value) { return function_.type_of(value).kind == TypeKind::Tile; };
    const auto is_reshaped = [&](Value value) { return reshaped_here_.contains(value); };
    if (std::ranges::any_of(op.operands, is_reshaped) || std::ranges::any_of(op.results, is_reshaped))
      return false;
    if (!op.regions.empty()) return std::ranges::none_of(op.results, is_tile);
    if (op.allocates())
      return op.code() == OpCode::AllocTile && !timeline_.allocations.at(op.results[0]).yielded;
    return is_pure(op) || op.code() == OpCode::Yield || facts_.loads_constant(op);
  }

  /// A value that cannot be computed again ties its users to its definer.
  void tie_values() {
    std::vector<Iteration::Part>& parts = made_.parts;
    std::vector<std::vector<int>> users(parts.size());
    const auto note_use = [&](Value value, int user) {
      // The first op that names a handle from outside, whose shape the loop changes, stands for its definer.
      if (reshaped_here_.contains(value)) definers_.try_emplace(value, user);
      if (const auto definer = definers_.find(value); definer != definers_.end())
        users[definer->second].push_back(user);
    };
    for (int part = 0; part < std::ssize(body_); ++part) {
      parts[part].is_repeatable = true;
      walk_op(body_[part], [&](const Op& op) {
        parts[part].is_repeatable &= can_be_copied(op);
        for (const Value operand : op.operands) note_use(operand, part);
      });
    }
    for (int i = 0; i < std::ssize(carried_); ++i) {
      parts[part_of_carried(i)].is_repeatable =
          function_.type_of(carried_[i].argument).kind != TypeKind::Tile;
      note_use(carried_[i].yielded, part_of_carried(i));
    }
    std::vector<int> fixed;
    for (int part = 0; part < std::ssize(parts); ++part)
      if (!parts[part].is_repeatable) fixed.push_back(part);
    for (size_t next = 0; next < fixed.size(); ++next) {
      for (const int user : users[fixed[next]]) {
        made_.ties.emplace_back(fixed[next], user);
        if (std::exchange(parts[user].is_repeatable, false)) fixed.push_back(user);
      }
    }
  }

  bool binds(const TileAccess& a, const TileAccess& b, bool carried) const {
    const int x = facts_.buffers.of(a), y = facts_.buffers.of(b);
    if (x < 0 || y < 0 || (x == y && rings_.contains(x))) return false;
    // Stages run one after another, so tiles that live within one can go on sharing bytes.
    if (!lasting_.contains(x) && !lasting_.contains(y) && (carried || x != y)) return false;
    return a.role != AccessRole::Scratch || b.role != AccessRole::Scratch;
  }

  void compare_nodes(int from, int to, bool carried) {
    const Node &first = timeline_.nodes[from], &second = timeline_.nodes[to];
    const Relation relation{made_.scope, carried};
    std::optional<DependenceKind> kind;
    const auto note = [&](bool first_writes, bool second_writes) {
      const DependenceKind found = kind_of_conflict(first_writes, second_writes);
      kind = std::min(kind.value_or(found), found);
    };
    for (const TileAccess& a : first.tiles)
      for (const TileAccess& b : second.tiles)
        if ((a.writes || b.writes) && binds(a, b, carried) && may_alias(timeline_, a, b, relation))
          note(a.writes, b.writes);
    for (const GlobalAccess& a : first.globals) {
      for (const GlobalAccess& b : second.globals) {
        const bool a_writes = a.use != GlobalUse::Read, b_writes = b.use != GlobalUse::Read;
        if ((!a_writes && !b_writes) || (a.channel != kNoChannel && a.channel == b.channel)) continue;
        // S reaches GM through a cache, whose lines hold more than the element that it names.
        const bool cached = a.channel == kNoChannel && (first.pipe == Pipe::S || second.pipe == Pipe::S);
        if ((cached && a.buffer == b.buffer) || may_alias(timeline_, a, b, relation))
          note(a_writes, b_writes);
      }
    }
    if (kind) made_.edges.push_back({from, to, *kind, carried ? 1 : 0});
  }

  /// A FIFO's signals may also hand over other bytes of GM: to the other kind of core, or by way of it to the
  /// second vector core. Such accesses keep their places among the FIFO ops.
  void order_shared_memory() {
    std::vector<std::pair<int, const GlobalAccess*>> accesses;  // With their nodes.
    for (const auto& [node, part] : made_.part_of)
      for (const GlobalAccess& access : timeline_.nodes[node].globals)
        if (access.channel == kNoChannel) accesses.emplace_back(node, &access);
    for (const auto& [node, access] : accesses) {
      const bool writes = access->use != GlobalUse::Read;
      bool within_trip = false;
      bool across_trips = facts_.written_by_other.may_hold(access->buffer) ||
                          (writes && facts_.touched_by_other.may_hold(access->buffer));
      spend_work(std::ssize(accesses));
      for (const auto& [other_node, other] : accesses) {
        if (facts_.program.core != CoreKind::Vector || (other->use != GlobalUse::Read) == writes) continue;
        const Relation later{made_.scope, true, true};
        within_trip |= may_alias(timeline_, *access, *other, {made_.scope, false, true});
        across_trips |=
            may_alias(timeline_, *access, *other, later) || may_alias(timeline_, *other, *access, later);
      }
      if (within_trip || across_trips) keep_among_fifo_ops(node, across_trips);
    }
  }

  void keep_among_fifo_ops(int node, bool across_trips) {
    const int part = made_.part_of.at(node);
    for (const auto& [other_node, other] : made_.part_of) {
      if (!uses_fifo(*timeline_.nodes[other_node].op) || other == part) continue;
      if (across_trips)
        made_.ties.emplace_back(part, other);
      else
        made_.edges.push_back({std::min(node, other_node), std::max(node, other_node)});
    }
  }

  const ProgramFacts& facts_;
  const Function& function_;
  const Timeline& timeline_;
  std::vector<Carried> carried_;
  std::span<const Op> body_;  ///< Without its yield.
  Iteration made_;
  std::set<int> lasting_, rings_;  ///< Buffers.
  std::set<Value> reshaped_here_;
  std::unordered_map<Value, int> definers_;
};

}  // namespace

Iteration iteration_of(const Op& loop, const ProgramFacts& facts, bool tiles_move) {
  return IterationAnalyser(loop, facts).run(tiles_move);
}

}  // namespace ptolab
