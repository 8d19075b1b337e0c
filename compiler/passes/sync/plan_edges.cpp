#include <algorithm>
#include <climits>

#include "compiler/analysis/dependences.h"
#include "compiler/passes/sync/edge.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

/// A guard runs in every iteration to gain overlap in one, which stops paying in a longer loop.
constexpr int64_t kMostGuardedTrips = 32;

class Planner {
 public:
  Planner(const Timeline& timeline, const Chip& chip, CoreKind core)
      : timeline_(timeline),
        nodes_(timeline.nodes),
        scopes_(timeline.scopes),
        core_(core),
        dependences_(find_dependences(timeline, chip)) {
    for (int index = 0; index < static_cast<int>(nodes_.size()); ++index) {
      if (nodes_[index].kind == NodeKind::Work) on_pipe_[nodes_[index].pipe].push_back(index);
      if (nodes_[index].kind == NodeKind::GridBarrier) add(adjacent_at(index, Pipe::All, Pipe::All));
    }
    given_ = edges_.size();
  }

  std::vector<Edge> run() {
    // Flags go first, since a round trip through another pipe can stand in for a barrier; and forward ones
    // before tokens, which are dearer.
    std::ranges::stable_sort(dependences_, {}, [&](const Dependence& d) {
      return std::pair(nodes_[d.from].pipe == nodes_[d.to].pipe, d.carried_by != 0);
    });
    for (size_t index = 0; index < dependences_.size(); ++index) {
      if (!is_kept(dependences_[index])) proof_ = {add(edge_for(dependences_[index]))};
      for (const int edge : proof_) edges_[edge].relied_on_by.push_back(index);
    }
    for (size_t edge = edges_.size(); edge-- > given_;) remove_if_implied(static_cast<int>(edge));

    std::vector<Edge> edges;
    for (size_t edge = given_; edge < edges_.size(); ++edge)
      if (edges_[edge].active) edges.push_back(edges_[edge].edge);
    return edges;
  }

 private:
  struct Candidate {
    Edge edge;
    bool active = true;
    std::vector<size_t> relied_on_by;
  };
  /// The earliest time at which a pipe knows that the producer is complete, and the edge that tells it.
  struct Arrival {
    int time = INT_MAX;
    int step = -1;
  };
  struct ProofStep {
    int edge;
    int previous;
  };

  Edge adjacent_at(int node, Pipe from, Pipe to) const {
    return {from, to, just_before(node), just_before(node), nodes_[node].scope};
  }

  int add(const Edge& edge) {
    edges_.push_back({edge});
    by_set_.emplace(edge.set, static_cast<int>(edges_.size() - 1));
    return static_cast<int>(edges_.size() - 1);
  }

  void remove_if_implied(int edge) {
    edges_[edge].active = false;
    const std::vector<size_t> relying = edges_[edge].relied_on_by;
    for (const size_t index : relying) {
      if (!is_kept(dependences_[index])) {
        edges_[edge].active = true;
        return;
      }
      for (const int other : proof_) edges_[other].relied_on_by.push_back(index);
    }
  }

  /// Whether a chain of edges leads from producer to consumer, on every path on which both run. If so,
  /// `proof_` lists it. For a carried dependence, time runs through two iterations of the loop.
  bool is_kept(const Dependence& dependence) {
    const auto [from, to, carried_by, and_earlier] = dependence;
    const Scope& loop = scopes_[carried_by];
    const int period = carried_by != 0 ? after(scopes_[0].end) : 0;
    const int deadline = period + just_before(to);
    const Pipe producer = nodes_[from].pipe;
    const Arrival& goal = arrivals_[nodes_[to].pipe];
    arrivals_.fill({});
    steps_.clear();

    for (int lap = 0; lap < (carried_by != 0 ? 2 : 1); ++lap) {
      const bool last_lap = lap == 1 || carried_by == 0;
      const Position end = last_lap ? just_before(to) : waits_before(loop.end);
      for (auto entry = by_set_.lower_bound(lap == 0 ? after(from) : after(loop.begin));
           entry != by_set_.end() && entry->first <= end && goal.time > deadline; ++entry) {
        spend_work();
        if (!edges_[entry->second].active) continue;
        const Edge& edge = edges_[entry->second].edge;
        const Scope& runs_with = scopes_[scopes_[edge.scope].runs_with];
        const bool with_producer = runs_with.contains(from) && (!and_earlier || runs_with.contains(to));
        const bool with_consumer = runs_with.contains(to);
        bool runs = carried_by == 0 ? with_producer || with_consumer
                    : lap == 0      ? with_producer
                                    : with_consumer;
        if (carried_by != 0 && lap == 0 && and_earlier)
          runs = scopes_[edge.scope].runs_with == loop.runs_with;
        if (edge.is_token()) runs = runs && !last_lap && with_consumer;
        if (!runs || (carried_by != 0 && !timeline_.within(edge.scope, carried_by))) continue;

        const bool direct = edge.from == producer || edge.from == Pipe::All;
        if (direct || arrivals_[edge.from].time <= lap * period + edge.set)
          arrive(entry->second, direct ? -1 : arrivals_[edge.from].step,
                 (edge.is_token() ? 1 : lap) * period + edge.wait);
      }
    }
    proof_.clear();
    for (int step = goal.step; step >= 0; step = steps_[step].previous) proof_.push_back(steps_[step].edge);
    return goal.time <= deadline;
  }

  void arrive(int edge, int previous_step, int time) {
    steps_.push_back({edge, previous_step});
    // A wait on S holds back the issue of everything after it.
    const Pipe to = edges_[edge].edge.to;
    for (const Pipe pipe : kPipes)
      if ((pipe == to || to == Pipe::S || to == Pipe::All) && time < arrivals_[pipe].time)
        arrivals_[pipe] = {time, static_cast<int>(steps_.size() - 1)};
  }

  /// Whether an end on `pipe` would hold up, or be held up by, work strictly between two nodes.
  bool has_work(Pipe pipe, int first, int last, bool any_pipe) const {
    return std::any_of(kPipes.begin(), kPipes.end(), [&](Pipe other) {
      const auto next = std::upper_bound(on_pipe_[other].begin(), on_pipe_[other].end(), first);
      return (any_pipe || other == pipe) && next != on_pipe_[other].end() && *next < last;
    });
  }

  bool can_guard(const Scope& scope) const {
    // No iteration of an scf.while knows that it is the last.
    if (scope.op->code() == OpCode::While) return false;
    return scope.kind != ScopeKind::Loop || scope.trips.high == 1 ||
           (scope.trips.low <= kMostGuardedTrips && !has_work(Pipe::S, scope.begin, scope.end, false));
  }

  /// The node to set after or wait before: `node` itself, or the edge of a loop or branch around it, inside
  /// `outer`, where staying further in gains nothing.
  int anchor(int node, int outer, bool is_set) const {
    const Pipe pipe = nodes_[node].pipe;
    int result = node;
    for (int index = nodes_[node].scope; index != outer; index = scopes_[index].parent) {
      const Scope& scope = scopes_[index];
      const bool any_pipe = pipe == Pipe::S;
      const bool gains = is_set ? has_work(pipe, result, scope.end, any_pipe)
                                : has_work(pipe, scope.begin, result, any_pipe);
      const bool at_this_level = nodes_[result].scope == index;
      if ((!gains && at_this_level) || !can_guard(scope)) result = is_set ? scope.op_end : scope.op_begin;
    }
    return result;
  }

  /// Both ends just before the consumer, or ahead of the loops around it that do not carry the dependence.
  Edge adjacent(const Dependence& dependence, Pipe from, Pipe to) const {
    int node = dependence.to;
    for (int loop = scopes_[nodes_[node].scope].loop; loop != dependence.carried_by;
         loop = timeline_.outer_loop(loop)) {
      if (dependence.carried_by == 0 && scopes_[loop].contains(dependence.from)) break;
      node = scopes_[loop].begin;
    }
    return adjacent_at(node, from, to);
  }

  bool always_runs(int node, int scope) const {
    return scopes_[nodes_[node].scope].runs_with == scopes_[scope].runs_with;
  }

  /// Whether the producer is the last that its pipe does before the wait, so that a set just there is as
  /// early as a token, which would also have to be primed.
  bool needs_no_token(const Dependence& dependence, int wait) const {
    const Pipe pipe = nodes_[dependence.from].pipe;
    int loop = dependence.carried_by;
    if (scopes_[nodes_[wait].scope].loop != loop) return false;
    while (timeline_.outer_loop(loop) != 0) loop = timeline_.outer_loop(loop);
    return dependence.from >= wait && !has_work(pipe, dependence.from, scopes_[loop].end, false) &&
           !has_work(pipe, scopes_[loop].begin, wait, false);
  }

  Edge edge_for(const Dependence& dependence) const {
    const auto [from, to, carried_by, and_earlier] = dependence;
    const Pipe producer = nodes_[from].pipe;
    const Pipe consumer = nodes_[to].pipe;
    if (producer == consumer) return adjacent(dependence, producer, producer);
    if (!has_flags(core_, producer, consumer)) return adjacent(dependence, Pipe::All, Pipe::All);
    // S has finished an op by the time that it issues the next, so an earlier set gains nothing.
    if (producer == Pipe::S) return adjacent(dependence, producer, consumer);

    const int scope = timeline_.common_scope(from, to);
    const int wait = anchor(to, scope, false);
    // Scalar work sets the pace of its loop, so it must pay for no guard, nor wait for an op that may not
    // run.
    if (consumer == Pipe::S && nodes_[to].scope != scope &&
        (carried_by != 0 || has_work(Pipe::S, timeline_.item_of(to, scope).first, to, false) ||
         !always_runs(to, scope)))
      return adjacent_at(to, producer, consumer);
    if (carried_by != 0 && needs_no_token(dependence, wait)) return adjacent_at(wait, producer, consumer);
    // Opposite sides of one branch meet only in different iterations, so a token goes round the branch.
    if (const auto [first, last] = timeline_.item_of(from, scope); first < to && to < last)
      return {producer, consumer, after(last), waits_before(first), scope};
    return {producer, consumer, after(anchor(from, scope, true)), waits_before(wait), scope};
  }

  const Timeline& timeline_;
  const std::vector<Node>& nodes_;
  const std::vector<Scope>& scopes_;
  CoreKind core_;
  std::vector<Dependence> dependences_;
  PerPipe<std::vector<int>> on_pipe_;
  std::vector<Candidate> edges_;
  size_t given_ = 0;  ///< The first edges are barriers that the kernel has anyway.
  std::multimap<Position, int> by_set_;
  PerPipe<Arrival> arrivals_;
  std::vector<ProofStep> steps_;
  std::vector<int> proof_;
};

}  // namespace

std::vector<Edge> plan_edges(const Timeline& timeline, const Chip& chip, CoreKind core) {
  return Planner(timeline, chip, core).run();
}

}  // namespace ptolab
