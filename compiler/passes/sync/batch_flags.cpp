// A pair of pipes has few ids. A loop with more flags than that takes some twice, and a reply before the
// second use makes one pipe wait for the other in each iteration. Fewer, coarser flags cost far less.
#include <algorithm>
#include <cmath>

#include "compiler/passes/sync/edge.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

/// Each trial deals all ids anew.
constexpr int kMostTrials = 24;
constexpr size_t kMostEdges = 512;
/// A reply that is set ahead of its wait stalls a pipe less than an adjacent pair does.
constexpr double kEarlyReplyShare = 0.25;

/// The flags from one pipe to another that stand directly in one loop, or in none.
struct Channel {
  Pipe from;
  Pipe to;
  int loop;
  auto operator<=>(const Channel&) const = default;
};

class Batcher {
 public:
  Batcher(std::vector<Edge> planned, const Timeline& timeline, const UsableIds& ids)
      : timeline_(timeline),
        ids_(ids),
        planned_(std::move(planned)),
        best_(with_safe_ids(planned_, timeline, ids)) {}

  std::vector<Edge> run() {
    std::set<Channel> tried;
    while (planned_.size() <= kMostEdges && trials_ < kMostTrials) {
      std::map<Channel, double> stalls = stalls_of(best_);
      std::erase_if(stalls, [&](const auto& entry) { return tried.contains(entry.first); });
      if (stalls.empty()) break;
      const Channel worst =
          std::ranges::max_element(stalls, {}, [](const auto& entry) { return entry.second; })->first;
      tried.insert(worst);
      relieve(worst);
    }
    return std::move(best_);
  }

 private:
  int loop_of(const Edge& edge) const { return timeline_.scopes[edge.scope].loop; }

  double runs(int loop) const {
    constexpr int64_t kGuessedTrips = 8;
    double count = 1;
    for (; loop != 0; loop = timeline_.outer_loop(loop)) {
      const Range trips = timeline_.scopes[loop].trips;
      count = std::min(1e12, count * static_cast<double>(std::clamp(kGuessedTrips, trips.low,
                                                                    std::max(trips.low, trips.high))));
    }
    return count;
  }

  /// How often a pipe waits for all that another was given, by the flags that are to blame.
  std::map<Channel, double> stalls_of(const std::vector<Edge>& edges) const {
    std::map<Channel, double> stalls;
    for (const Edge& edge : edges) {
      const int loop = loop_of(edge);
      if (edge.is_reply)
        stalls[{edge.to, edge.from, loop}] += runs(loop) * (edge.set == edge.wait ? 1 : kEarlyReplyShare);
      else if (edge.turn < 0)
        stalls[{edge.from, edge.to, loop}] += runs(loop);
    }
    return stalls;
  }

  double cost_of(const std::vector<Edge>& edges) const {
    double cost = 0;
    for (const Edge& edge : edges) {
      if (edge.from == Pipe::All)
        cost += 2 * runs(loop_of(edge));
      else if (!edge.is_barrier() && edge.set == edge.wait)
        cost += runs(loop_of(edge));
      else if (edge.is_reply)
        cost += kEarlyReplyShare * runs(loop_of(edge));
    }
    return cost;
  }

  /// Tries ever fewer flags in both directions, since each direction vouches for the other's ids.
  void relieve(const Channel& channel) {
    const int usable = ids_.limit - ids_.first(channel.from, channel.to);
    std::vector<Edge> edges = planned_;
    for (int most = usable; most >= std::max(usable - 3, 2); --most) {
      const size_t before = edges.size();
      merge_down_to(most, channel, edges);
      merge_down_to(most, {channel.to, channel.from, channel.loop}, edges);
      if (edges.size() == before && most < usable) continue;
      if (edges.size() < before) consider(edges);
      if (!stalls_of(best_).contains(channel)) return;
      if (channel.loop == 0) continue;
      // The ids may still be in use from before the loop, which one reply ahead of it settles.
      const Scope& loop = timeline_.scopes[channel.loop];
      std::vector<Edge> entered = edges;
      entered.push_back(
          {channel.to, channel.from, just_before(loop.op_begin), just_before(loop.op_begin), loop.parent});
      consider(entered);
      if (!stalls_of(best_).contains(channel)) return;
    }
  }

  void consider(const std::vector<Edge>& planned) {
    ++trials_;
    std::vector<Edge> dealt = with_safe_ids(planned, timeline_, ids_);
    if (cost_of(dealt) >= cost_of(best_)) return;
    planned_ = planned;
    best_ = std::move(dealt);
  }

  /// One flag with the later set and the earlier wait orders all that the two did.
  std::optional<Edge> merged(Edge a, const Edge& b) const {
    if (a.scope != b.scope || a.is_token() != b.is_token() || a.set == a.wait || b.set == b.wait) return {};
    a.set = std::max(a.set, b.set);
    a.wait = std::min(a.wait, b.wait);
    if (!b.is_token() && a.set >= just_before(timeline_.item_of(node_at(a.wait), a.scope).first)) return {};
    return a;
  }

  void merge_down_to(int most, const Channel& channel, std::vector<Edge>& edges) const {
    struct Batch {
      size_t edge;
      Position first_set;
      Position last_wait;
    };
    std::vector<Batch> batches;
    for (size_t i = 0; i < edges.size(); ++i)
      if (Channel{edges[i].from, edges[i].to, loop_of(edges[i])} == channel)
        batches.push_back({i, edges[i].set, edges[i].wait});
    // Straight code takes its ids in turn, so only a few flags too many are worth merging away.
    if (channel.loop == 0 && std::ssize(batches) > int64_t{3} * most) return;
    std::ranges::stable_sort(batches, {}, &Batch::first_set);
    std::set<size_t, std::greater<>> gone;
    while (std::ssize(batches) > most) {
      spend_work(std::ssize(batches));
      // The narrowest batch loses the least overlap, and keeps the batches even.
      std::optional<std::pair<int, size_t>> narrowest;
      for (size_t i = 0; i + 1 < batches.size(); ++i) {
        const Batch &a = batches[i], &b = batches[i + 1];
        const std::optional<Edge> both = merged(edges[a.edge], edges[b.edge]);
        if (!both) continue;
        const std::pair width(both->set - a.first_set + std::max(a.last_wait, b.last_wait) - both->wait, i);
        narrowest = std::min(narrowest.value_or(width), width);
      }
      if (!narrowest) break;
      const auto first = batches.begin() + static_cast<ptrdiff_t>(narrowest->second), second = first + 1;
      edges[first->edge] = merged(edges[first->edge], edges[second->edge]).value();
      first->last_wait = std::max(first->last_wait, second->last_wait);
      gone.insert(second->edge);
      batches.erase(second);
    }
    for (const size_t index : gone) edges.erase(edges.begin() + static_cast<ptrdiff_t>(index));
  }

  const Timeline& timeline_;
  const UsableIds& ids_;
  std::vector<Edge> planned_;
  std::vector<Edge> best_;
  int trials_ = 0;
};

}  // namespace

std::vector<Edge> with_safe_ids(const std::vector<Edge>& planned, const Timeline& timeline, UsableIds ids) {
  std::vector<Edge> edges;
  // One id less for a pair of pipes costs less than full barriers in place of its replies.
  for (bool again = true; std::exchange(again, false);) {
    edges = planned;
    assign_ids(edges, timeline, ids);
    for (const auto& [from, to] : secure_reuse(edges, timeline, ids))
      if (ids.limit - ids.first(from, to) > 1 && ids.spared.emplace(from, to).second) again = true;
  }
  return edges;
}

std::vector<Edge> batched_with_safe_ids(std::vector<Edge> planned, const Timeline& timeline,
                                        const UsableIds& ids) {
  return Batcher(std::move(planned), timeline, ids).run();
}

}  // namespace ptolab
