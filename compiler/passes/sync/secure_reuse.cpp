#include <algorithm>

#include "compiler/passes/sync/overtaking.h"

namespace ptolab {
namespace {

class ReuseGuard {
 public:
  ReuseGuard(std::vector<Edge>& edges, const Timeline& timeline, const UsableIds& ids)
      : edges_(edges), timeline_(timeline), ids_(ids), ends_(ends_of(edges, timeline)) {}

  // A reply uses a flag too, whose sets may then need one. A few rounds settle that. If they do not, barriers
  // do, which use no flag.
  std::set<std::pair<Pipe, Pipe>> run() {
    for (bool changed = true; std::exchange(changed, false); ++round_) {
      std::map<int, Edge> users;
      for (const Edge& edge : edges_)
        if (!edge.is_barrier()) users.try_emplace(flag_number(edge), edge);
      for (const auto& [number, user] : users) {
        const std::vector<bool> overtakes = find_overtaking_sets(user, edges_, ends_, timeline_);
        if (std::ranges::count(overtakes, true) == 0) continue;
        mend(overtakes);
        changed = true;
      }
    }
    return std::move(short_of_ids_);
  }

 private:
  /// A flag, as a walk through the ends has found it so far.
  struct Usage {
    int edges = 0;
    int held = 0;
    std::optional<size_t> latest_end;
  };

  bool is_nested(const EdgeEnd& end) const {
    return end.role == EdgeEnd::Role::Plain && timeline_.nodes[node_at(end.position)].scope != end.scope;
  }

  void mend(const std::vector<bool>& overtakes) {
    usage_.fill({});
    for (const Edge& edge : edges_)
      if (!edge.is_barrier()) ++usage_[flag_number(edge)].edges;
    std::vector<std::vector<Edge>> replies(edges_.size() + 1);
    std::vector<Edge> mended = edges_;
    for (size_t i = 0; i < ends_.size(); ++i) {
      const EdgeEnd& end = ends_[i];
      const Edge& edge = edges_[end.edge];
      if (edge.is_barrier()) continue;
      if (overtakes[i]) {
        if (edge.is_reply && edge.set == edge.wait)
          mended[end.edge] = in_place_of(edge);
        else if (is_nested(end))
          // Out of its inner loop or branch first, which may be enough.
          mended[end.edge].set = after(timeline_.item_of(node_at(end.position), end.scope).second);
        else
          replies[place_of_reply(end)].push_back(reply_for(i));
      }
      Usage& usage = usage_[flag_number(edge)];
      usage.latest_end = i;
      if (edge.is_token() == (end.role != EdgeEnd::Role::Plain)) usage.held += end.sets ? 1 : -1;
    }
    // At one position, ends keep the order of their edges.
    edges_.clear();
    for (size_t index = 0; index < mended.size(); ++index) {
      edges_.insert(edges_.end(), replies[index].begin(), replies[index].end());
      edges_.push_back(mended[index]);
    }
    edges_.insert(edges_.end(), replies.back().begin(), replies.back().end());
    ends_ = ends_of(edges_, timeline_);
  }

  /// The edge that the reply for a set goes ahead of. A token is primed after all other ends at its position,
  /// so the wait that the reply tells of may be that of a later edge.
  size_t place_of_reply(const EdgeEnd& set) const {
    const std::optional<size_t> previous = usage_[flag_number(edges_[set.edge])].latest_end;
    if (!previous || ends_[*previous].position != set.position ||
        ends_[*previous].role != EdgeEnd::Role::Plain)
      return set.edge;
    return std::max(set.edge, ends_[*previous].edge + 1);
  }

  Edge in_place_of(const Edge& reply) {
    short_of_ids_.emplace(reply.from, reply.to);
    return {Pipe::All, Pipe::All, reply.set, reply.wait, reply.scope};
  }

  /// In straight code, the wait halfway between the flag's previous one and this set. A reply from there
  /// frees half of the ids, while the other half keep both pipes busy.
  std::optional<size_t> halfway_wait(size_t set) const {
    const EdgeEnd& end = ends_[set];
    const Edge& guarded = edges_[end.edge];
    const std::optional<size_t> previous = usage_[flag_number(guarded)].latest_end;
    const int producer = node_at(end.position);
    if (!previous || ends_[*previous].scope != end.scope || guarded.is_reply ||
        end.role != EdgeEnd::Role::Plain || end.position != after(producer) ||
        timeline_.nodes[producer].kind != NodeKind::Work)
      return std::nullopt;
    std::vector<size_t> waits;
    for (size_t i = *previous; ends_[i].position < waits_before(producer); ++i) {
      const EdgeEnd& wait = ends_[i];
      if (edges_[wait.edge].from == guarded.from && edges_[wait.edge].to == guarded.to &&
          wait.scope == end.scope && wait.position == waits_before(node_at(wait.position)) &&
          !is_nested(wait))
        waits.push_back(i);
    }
    return waits.size() < kLeastWaitsToHalve ? std::nullopt : std::optional(waits[(waits.size() - 1) / 2]);
  }

  /// The least used id that is free from the end `since` on, or -1. A reply that has an id to itself is safe,
  /// since it alternates with the flag that it guards.
  int free_id(const Edge& reply, size_t since) const {
    int best = -1;
    const auto usage_of = [&](int id) { return usage_[flag_number(reply.from, reply.to, id)]; };
    for (int id = ids_.first(reply.from, reply.to); id < ids_.limit; ++id)
      if (usage_of(id).held == 0 && usage_of(id).latest_end < since &&
          (best < 0 || usage_of(id).edges < usage_of(best).edges))
        best = id;
    return best;
  }

  Edge reply_for(size_t set) {
    const EdgeEnd& end = ends_[set];
    const Edge& guarded = edges_[end.edge];
    Edge reply{.from = guarded.to,
               .to = guarded.from,
               .set = end.position,
               .wait = end.position,
               .scope = end.scope,
               .is_reply = true};
    if (round_ >= kMostRoundsWithFlags) return in_place_of(reply);
    const std::optional<size_t> halfway = halfway_wait(set);
    if (halfway) reply.id = free_id(reply, *halfway);
    if (halfway && reply.id >= 0) {
      reply.set = just_before(node_at(ends_[*halfway].position));
      reply.wait = waits_before(node_at(end.position));
    } else {
      reply.id = free_id(reply, set + 1);
    }
    if (reply.id < 0) return in_place_of(reply);
    usage_[flag_number(reply)].latest_end = set;
    return reply;
  }

  static constexpr size_t kLeastWaitsToHalve = 3;
  static constexpr int kMostRoundsWithFlags = 32;

  std::vector<Edge>& edges_;
  const Timeline& timeline_;
  const UsableIds& ids_;
  std::vector<EdgeEnd> ends_;
  std::array<Usage, kFlagCount> usage_;
  std::set<std::pair<Pipe, Pipe>> short_of_ids_;
  int round_ = 0;
};

}  // namespace

std::set<std::pair<Pipe, Pipe>> secure_reuse(std::vector<Edge>& edges, const Timeline& timeline,
                                             const UsableIds& ids) {
  return ReuseGuard(edges, timeline, ids).run();
}

}  // namespace ptolab
