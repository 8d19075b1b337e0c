#include "compiler/analysis/dependences.h"

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>

#include "compiler/analysis/aliasing.h"
#include "compiler/ir/tile_op.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

using Graph =
    boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Dependence>;

/// After this many accesses of one pipe to one memory, the rest count as one conflict. That keeps the
/// analysis linear, and costs little: what lies so far back is nearly always complete.
constexpr int kMostExamined = 48;

/// On-chip memories are numbered from -2 down, below GM's buffers and the "any buffer" of -1.
int memory_of(const TileAccess& access) { return -2 - static_cast<int>(access.space()); }

class Finder {
 public:
  Finder(const Timeline& timeline, const Chip& chip)
      : timeline_(timeline), nodes_(timeline.nodes), chip_(chip), consumes_(nodes_.size()) {
    for (int index = 0; index < static_cast<int>(nodes_.size()); ++index) {
      const Node& node = nodes_[index];
      // A signal that is sent holds up nothing later.
      if (node.op->code() == OpCode::CrossSet) continue;
      for (const TileAccess& access : node.tiles) record(memory_of(access), index, access.writes);
      for (const GlobalAccess& access : node.globals)
        record(access.buffer, index, access.use != GlobalUse::Read);
    }
  }

  /// Edges lead from each consumer to its producers.
  const Graph& run() {
    for (int index = 0; index < static_cast<int>(nodes_.size()); ++index) {
      const Node& node = nodes_[index];
      if (node.op->code() == OpCode::CrossWait) continue;
      std::map<int, bool> memories;
      for (const TileAccess& access : node.tiles) memories[memory_of(access)] |= access.writes;
      for (const GlobalAccess& access : node.globals) {
        const bool any = access.buffer == GlobalAccess::kAnyBuffer;
        for (auto other = users_.lower_bound(GlobalAccess::kAnyBuffer); any && other != users_.end(); ++other)
          memories[other->first] |= access.use != GlobalUse::Read;
        for (const int buffer : {access.buffer, GlobalAccess::kAnyBuffer})
          memories[buffer] |= access.use != GlobalUse::Read;
      }
      for (const auto& [memory, writes] : memories) {
        const auto found = users_.find(memory);
        if (found == users_.end()) continue;
        for (const Pipe pipe : kPipes) {
          const bool in_order = pipe == node.pipe && (pipe == Pipe::S || node.only_orders ||
                                                      (pipe == Pipe::V && chip_.vector_in_order));
          if (!in_order)
            search(index, memory, writes ? found->second[pipe].all : found->second[pipe].writers);
        }
      }
    }
    return consumes_;
  }

 private:
  struct Users {
    std::vector<int> all;
    std::vector<int> writers;
  };

  void record(int memory, int index, bool writes) {
    Users& users = users_[memory][nodes_[index].pipe];
    if (users.all.empty() || users.all.back() != index) users.all.push_back(index);
    if (writes && (users.writers.empty() || users.writers.back() != index)) users.writers.push_back(index);
  }

  bool conflict(const Node& earlier, const Node& later, int memory, Relation relation) const {
    spend_work();
    if (earlier.pipe == later.pipe &&
        (earlier.only_orders || (earlier.large_multiply && later.large_multiply)))
      return false;
    if (earlier.prepares && earlier.op == later.op) return false;
    if (earlier.op->info == later.op->info && earlier.op->attributes.flag(kApartAttribute) &&
        later.op->attributes.flag(kApartAttribute))
      return false;
    if (memory >= GlobalAccess::kAnyBuffer) {
      for (const GlobalAccess& a : earlier.globals)
        for (const GlobalAccess& b : later.globals)
          if ((a.use != b.use || a.use == GlobalUse::Write) && may_alias(timeline_, a, b, relation))
            return true;
      return false;
    }
    for (const TileAccess& a : earlier.tiles) {
      if (memory_of(a) != memory) continue;
      if (a.space() == Space::L0C && earlier.unit_flags && later.unit_flags && earlier.pipe != later.pipe)
        return false;
      for (const TileAccess& b : later.tiles)
        if ((a.writes || b.writes) && (a.role != b.role || a.role != AccessRole::LibraryScratch) &&
            may_alias(timeline_, a, b, relation))
          return true;
    }
    return false;
  }

  bool repeats(int loop) const { return loop != 0 && timeline_.scopes[loop].trips.high > 1; }

  /// Adds the dependence of `to` on an earlier node in program order, if there is one. Returns whether that
  /// settles all that the earlier node's pipe ran before it.
  bool add_forward(int from, int to, int memory) {
    const int common = timeline_.common_scope(from, to);
    const int loop = timeline_.scopes[common].loop;
    const bool exclusive = on_opposite_sides(from, to, common);
    bool found = !exclusive && conflict(nodes_[from], nodes_[to], memory, {loop, false});
    for (int outer = loop; !found && outer != 0; outer = timeline_.outer_loop(outer))
      found = repeats(outer) && conflict(nodes_[from], nodes_[to], memory, {outer, true});
    if (!found) return false;
    boost::add_edge(to, from, {from, to, exclusive ? loop : 0}, consumes_);
    return !exclusive && always_precedes(from, to);
  }

  bool on_opposite_sides(int from, int to, int common) const {
    return to < timeline_.item_of(from, common).second;
  }

  bool always_precedes(int from, int to) const {
    return timeline_.scopes[timeline_.scopes[nodes_[from].scope].runs_with].contains(to);
  }

  /// Goes back in time from `to` through one pipe's users of a memory: the start of its loop, then the rest
  /// of the previous iteration, then the same for the next loop out.
  void search(int to, int memory, const std::vector<int>& users) {
    int examined = 0;
    auto earlier = std::lower_bound(users.begin(), users.end(), to);
    const auto first_later = earlier;
    for (int loop = timeline_.scopes[nodes_[to].scope].loop;; loop = timeline_.outer_loop(loop)) {
      const Scope& scope = timeline_.scopes[loop];
      for (; earlier != users.begin() && scope.contains(*(earlier - 1)); --earlier) {
        const int from = *(earlier - 1);
        if (++examined > kMostExamined && !on_opposite_sides(from, to, timeline_.common_scope(from, to))) {
          boost::add_edge(to, from, {from, to, 0, true}, consumes_);
          return;
        }
        if (add_forward(from, to, memory)) return;
      }
      if (loop == 0) return;
      if (repeats(loop))
        search_previous_iteration(to, memory, loop, first_later,
                                  std::lower_bound(first_later, users.end(), scope.end));
    }
  }

  void search_previous_iteration(int to, int memory, int loop, std::vector<int>::const_iterator first,
                                 std::vector<int>::const_iterator end) {
    for (int examined = 0; end != first; --end) {
      const int from = *(end - 1);
      const bool too_far = ++examined > kMostExamined;
      if (!too_far && !conflict(nodes_[from], nodes_[to], memory, {loop, true})) continue;
      boost::add_edge(to, from, {from, to, loop, too_far}, consumes_);
      if (too_far || timeline_.scopes[nodes_[from].scope].runs_with == timeline_.scopes[loop].runs_with)
        return;
    }
  }

  const Timeline& timeline_;
  const std::vector<Node>& nodes_;
  const Chip& chip_;
  std::map<int, PerPipe<Users>> users_;
  Graph consumes_;
};

}  // namespace

std::vector<Dependence> find_dependences(const Timeline& timeline, const Chip& chip) {
  Finder finder(timeline, chip);
  const Graph& graph = finder.run();
  const auto key = [](const Dependence& d) { return std::tuple(-d.from, -d.carried_by, d.and_earlier); };
  std::vector<Dependence> dependences;
  for (const auto consumer : boost::make_iterator_range(boost::vertices(graph))) {
    const auto first = static_cast<ptrdiff_t>(dependences.size());
    for (const auto edge : boost::make_iterator_range(boost::out_edges(consumer, graph)))
      dependences.push_back(graph[edge]);
    const std::ranges::subrange own(dependences.begin() + first, dependences.end());
    std::ranges::sort(own, {}, key);
    dependences.erase(std::ranges::unique(own, {}, key).begin(), dependences.end());
  }
  return dependences;
}

}  // namespace ptolab
