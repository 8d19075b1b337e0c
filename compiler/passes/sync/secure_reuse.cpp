#include <algorithm>

#include "compiler/passes/sync/overtaking.h"

namespace ptolab {
namespace {

class ReuseGuard {
 public:
  ReuseGuard(std::vector<Edge>& edges, const Timeline& timeline, const UsableIds& ids)
      : edges_(edges), timeline_(timeline), ids_(ids), ends_(ends_of(edges, timeline)) {}

  // A reply uses a flag too, whose other sets may then need one. Each set is mended at most twice.
  std::set<std::pair<Pipe, Pipe>> run() {
    for (bool changed = true; std::exchange(changed, false);) {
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
  using PerFlag = std::array<int, kFlagCount>;

  void mend(const std::vector<bool>& overtakes) {
    PerFlag uses{};
    for (const Edge& edge : edges_)
      if (!edge.is_barrier()) ++uses[flag_number(edge)];
    PerFlag held{};
    std::vector<std::vector<Edge>> replies(edges_.size());
    std::vector<Edge> mended = edges_;
    for (size_t i = 0; i < ends_.size(); ++i) {
      const EdgeEnd& end = ends_[i];
      const Edge& edge = edges_[end.edge];
      if (overtakes[i]) {
        if (edge.is_reply)
          mended[end.edge] = in_place_of(edge);
        else if (end.role == EdgeEnd::Role::Plain &&
                 timeline_.nodes[node_at(end.position)].scope != end.scope)
          // Out of its inner loop or branch first, which may be enough.
          mended[end.edge].set = after(timeline_.item_of(node_at(end.position), end.scope).second);
        else
          replies[end.edge].push_back(reply_before(end, uses, held));
      }
      if (!edge.is_barrier() && edge.is_token() == (end.role != EdgeEnd::Role::Plain))
        held[flag_number(edge)] += end.sets ? 1 : -1;
    }
    // At one position, ends keep the order of their edges.
    edges_.clear();
    for (size_t index = 0; index < mended.size(); ++index) {
      edges_.insert(edges_.end(), replies[index].begin(), replies[index].end());
      edges_.push_back(mended[index]);
    }
    ends_ = ends_of(edges_, timeline_);
  }

  Edge in_place_of(const Edge& reply) {
    short_of_ids_.emplace(reply.from, reply.to);
    return {Pipe::All, Pipe::All, reply.set, reply.wait, reply.scope};
  }

  /// A reply that has an id to itself is safe, since it alternates with the flag that it guards.
  Edge reply_before(const EdgeEnd& set, const PerFlag& uses, const PerFlag& held) {
    const Edge& guarded = edges_[set.edge];
    Edge reply{guarded.to, guarded.from, set.position, set.position, set.scope};
    reply.is_reply = true;
    for (int id = ids_.first(reply.from, reply.to); id < ids_.limit; ++id) {
      const int number = flag_number(reply.from, reply.to, id);
      if (held[number] == 0 && (reply.id < 0 || uses[number] < uses[flag_number(reply)])) reply.id = id;
    }
    return reply.id < 0 ? in_place_of(reply) : reply;
  }

  std::vector<Edge>& edges_;
  const Timeline& timeline_;
  const UsableIds& ids_;
  std::vector<EdgeEnd> ends_;
  std::set<std::pair<Pipe, Pipe>> short_of_ids_;
};

}  // namespace

std::set<std::pair<Pipe, Pipe>> secure_reuse(std::vector<Edge>& edges, const Timeline& timeline,
                                             const UsableIds& ids) {
  return ReuseGuard(edges, timeline, ids).run();
}

}  // namespace ptolab
