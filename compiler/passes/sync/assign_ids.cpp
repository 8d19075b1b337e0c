#include <algorithm>
#include <cmath>
#include <queue>

#include "compiler/passes/sync/edge.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

/// The flags of one pair of pipes. A flag holds its id from its set to its wait, and a token for as long
/// as it circulates, so this is the colouring of an interval graph.
class PairAllocator {
 public:
  PairAllocator(const Timeline& timeline, std::vector<Edge> edges, int first_id, int id_limit)
      : timeline_(timeline), first_id_(first_id), ids_(id_limit - first_id) {
    for (const Edge& edge : edges) flags_.push_back({edge});
  }

  void run(std::vector<Edge>& out) {
    if (ids_ <= 0) {
      for (Flag& flag : flags_) {
        make_adjacent(flag.edge);
        out.push_back({Pipe::All, Pipe::All, flag.edge.set, flag.edge.wait, flag.edge.scope});
      }
      return;
    }
    // Priming next to a loop orders the loop after all that the pipe did before, so do it at the ends of the
    // function unless ids are short.
    if (!sweep(false)) {
      for (Flag& flag : flags_)
        for (int loop = timeline_.scopes[flag.edge.scope].loop; loop != 0; loop = timeline_.outer_loop(loop))
          flag.edge.primed_around = loop;
      sweep(true);
    }
    colour();
    for (const Flag& flag : flags_) {
      if (!flag.alive) continue;
      out.push_back(flag.edge);
      for (Edge rider : flag.riders) {
        rider.id = flag.edge.id;
        rider.primes = false;
        out.push_back(rider);
      }
    }
  }

 private:
  struct Flag {
    Edge edge;
    std::vector<Edge> riders;  ///< Tokens that share this one.
    bool alive = true;
  };
  enum class Remedy : uint8_t { Merge, Share, MakeAdjacent };

  Position first(const Edge& edge) const {
    return edge.is_token() ? just_before(timeline_.scopes[edge.primed_around].op_begin) : edge.set;
  }
  Position last(const Edge& edge) const {
    return edge.is_token() ? after(timeline_.scopes[edge.primed_around].op_end) : edge.wait;
  }

  /// Moves both ends to just before the item of the edge's scope that holds the wait.
  void make_adjacent(Edge& edge) const {
    edge.set = edge.wait = just_before(timeline_.item_of(node_at(edge.wait), edge.scope).first);
    edge.turn = -1;
  }

  /// Roughly how often a scope runs.
  double weight(int scope) const {
    double runs = 1;
    for (int loop = timeline_.scopes[scope].loop; loop != 0; loop = timeline_.outer_loop(loop)) runs *= 8;
    return runs;
  }

  static Edge merged(Edge a, const Edge& b) {
    a.set = std::max(a.set, b.set);
    a.wait = std::min(a.wait, b.wait);
    return a;
  }

  /// The overlap that a remedy gives up, in positions; infinite if it does not apply.
  double cost(Remedy remedy, const Flag& flag, const Flag& other) const {
    const Edge& a = flag.edge;
    const Edge& b = other.edge;
    const Scope& scope = timeline_.scopes[a.scope];
    if (remedy == Remedy::MakeAdjacent) {
      if (a.set == a.wait) return INFINITY;
      const Scope& loop = timeline_.scopes[scope.loop];
      const double span = a.is_token() ? 2.0 * after(loop.end - loop.begin) : a.wait - a.set;
      return span * weight(a.scope) * static_cast<double>(1 + flag.riders.size());
    }
    if (&flag == &other || a.is_token() != b.is_token() || a.set == a.wait || b.set == b.wait)
      return INFINITY;
    if (remedy == Remedy::Share) {
      if (!a.is_token() || !other.riders.empty()) return INFINITY;
      // An end inside an inner loop holds the token through that loop's other iterations too.
      const auto precedes = [&](const Edge& x, const Edge& y) {
        return timeline_.item_of(node_at(x.set), x.scope).second <
               timeline_.item_of(node_at(y.wait), y.scope).first;
      };
      const auto apart = [&](const Edge& held) { return precedes(held, b) || precedes(b, held); };
      if (!apart(a) || !std::all_of(flag.riders.begin(), flag.riders.end(), apart)) return INFINITY;
      double worst = weight(timeline_.common_scope(node_at(a.set), node_at(b.set)));
      for (const Edge& rider : flag.riders)
        worst = std::max(worst, weight(timeline_.common_scope(node_at(rider.set), node_at(b.set))));
      return worst * after(scope.end - scope.begin);
    }
    const Edge both = merged(a, b);
    if (a.scope != b.scope || !flag.riders.empty() || !other.riders.empty()) return INFINITY;
    if (!a.is_token() && (both.is_token() || !in_different_items(both))) return INFINITY;
    return (std::abs(a.set - b.set) + std::abs(a.wait - b.wait)) * weight(a.scope);
  }

  bool in_different_items(const Edge& edge) const {
    Edge adjacent = edge;
    make_adjacent(adjacent);
    return edge.set < adjacent.wait;
  }

  /// Walks the intervals in order. Returns whether the ids suffice; with `repair`, sees to it.
  bool sweep(bool repair) {
    using Start = std::pair<Position, size_t>;
    std::priority_queue<Start, std::vector<Start>, std::greater<>> starts;
    for (size_t index = 0; index < flags_.size(); ++index) starts.emplace(first(flags_[index].edge), index);
    std::vector<size_t> live;
    while (!starts.empty()) {
      const auto [now, index] = starts.top();
      starts.pop();
      std::erase_if(live, [&, at = now](size_t other) { return has_ended(flags_[other].edge, at); });
      live.push_back(index);
      if (static_cast<int>(live.size()) <= ids_) continue;
      if (!repair) return false;
      for (const size_t moved : relieve(live))
        if (flags_[moved].edge.set >= now) starts.emplace(flags_[moved].edge.set, moved);
    }
    return true;
  }

  bool has_ended(const Edge& edge, Position now) const { return last(edge) < now || edge.set == edge.wait; }

  /// Takes one flag out of `live` by the cheapest remedy. Returns the flags that now start anew.
  std::vector<size_t> relieve(std::vector<size_t>& live) {
    std::tuple<double, Remedy, size_t, size_t> best{INFINITY, Remedy::MakeAdjacent, live[0], live[0]};
    spend_work(std::ssize(live) * std::ssize(live));
    for (const Remedy remedy : {Remedy::Merge, Remedy::Share, Remedy::MakeAdjacent})
      for (const size_t a : live)
        for (const size_t b : live) best = std::min(best, {cost(remedy, flags_[a], flags_[b]), remedy, a, b});
    const auto [price, remedy, a, b] = best;
    if (remedy != Remedy::MakeAdjacent) {
      if (remedy == Remedy::Merge)
        flags_[a].edge = merged(flags_[a].edge, flags_[b].edge);
      else
        flags_[a].riders.push_back(flags_[b].edge);
      flags_[b].alive = false;
      std::erase(live, b);
      return {};
    }
    std::erase(live, a);
    std::vector<size_t> moved{a};
    for (const Edge& rider : std::exchange(flags_[a].riders, {})) {
      moved.push_back(flags_.size());
      flags_.push_back({rider});
    }
    for (const size_t index : moved) make_adjacent(flags_[index].edge);
    return moved;
  }

  // The id that has been free longest is the least likely to need a reply before it is set again.
  void colour() {
    // Flags that have shrunk to one place do the same.
    std::set<Position> adjacent;
    std::erase_if(flags_, [&](const Flag& flag) {
      return !flag.alive || (flag.edge.turn < 0 && !adjacent.insert(flag.edge.set).second);
    });
    std::ranges::stable_sort(flags_, {},
                             [&](const Flag& flag) { return std::pair(first(flag.edge), last(flag.edge)); });
    std::vector<Position> free_from(ids_, just_before(-2));
    for (Flag& flag : flags_) {
      const auto id = std::min_element(free_from.begin(), free_from.end());
      if (*id > first(flag.edge)) throw InternalError("the flags of one pipe pair do not fit their ids");
      flag.edge.id = first_id_ + static_cast<int>(id - free_from.begin());
      *id = last(flag.edge);
    }
  }

  const Timeline& timeline_;
  int first_id_;
  int ids_;
  std::vector<Flag> flags_;
};

}  // namespace

void assign_ids(std::vector<Edge>& edges, const Timeline& timeline, const UsableIds& ids) {
  std::map<std::pair<Pipe, Pipe>, std::vector<Edge>> by_pair;
  int turn = 0;
  for (Edge edge : std::exchange(edges, {})) {
    if (edge.set == edge.wait) edge.turn = ++turn;
    (edge.is_barrier() ? edges : by_pair[{edge.from, edge.to}]).push_back(edge);
  }
  const auto barriers = std::ssize(edges);
  for (auto& [pair, flags] : by_pair)
    PairAllocator(timeline, std::move(flags), ids.first(pair.first, pair.second),
                  ids.limit - (ids.spared.contains(pair) ? 1 : 0))
        .run(edges);
  std::ranges::stable_sort(edges.begin() + barriers, edges.end(), {}, &Edge::turn);
}

}  // namespace ptolab
