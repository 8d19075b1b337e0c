#include "compiler/passes/sync/overtaking.h"

#include <algorithm>
#include <bitset>
#include <span>

#include "support/work_bound.h"

namespace ptolab {
namespace {

/// Who has the news that the flag's latest wait has run: pipes, other flags that carry it, and flags that
/// will carry it if this iteration is the last of their loop.
using Knowers = std::bitset<kPipeCount + 2 * kFlagCount>;
size_t as_pipe(Pipe pipe) { return static_cast<size_t>(pipe); }
size_t as_carrier(const Edge& edge) { return kPipeCount + flag_number(edge); }
size_t as_promised(const Edge& edge) { return as_carrier(edge) + kFlagCount; }

/// One entry for each kind of path on which the setting pipe lacks the news. Paths are kept apart, since the
/// first iteration of a loop often gets it by another chain than the later ones.
using Paths = std::vector<Knowers>;

/// Returns whether `into` has changed. A path that knows more than another is dropped.
bool absorb(Paths& into, const Paths& more) {
  constexpr size_t kMostPaths = 8;
  bool changed = false;
  for (const Knowers& path : more) {
    if (std::ranges::any_of(into, [&](const Knowers& kept) { return (kept & path) == kept; })) continue;
    std::erase_if(into, [&](const Knowers& kept) { return (kept & path) == path; });
    into.push_back(path);
    for (const bool too_many = into.size() > kMostPaths; too_many && into.size() > 1; into.pop_back())
      into.front() &= into.back();
    changed = true;
  }
  return changed;
}

class Search {
 public:
  Search(const Edge& user, const std::vector<Edge>& edges, const std::vector<EdgeEnd>& ends,
         const Timeline& timeline)
      : user_(user),
        edges_(edges),
        ends_(ends),
        timeline_(timeline),
        scopes_(timeline.scopes),
        children_(scopes_.size()),
        loops_(scopes_.size()),
        overtakes_(ends.size()) {
    for (int scope = 1; scope < std::ssize(scopes_); ++scope)
      children_[scopes_[scope].parent].push_back(scope);
  }

  std::vector<bool> run() {
    walk_scope(0, {});
    return std::move(overtakes_);
  }

 private:
  struct Loop {
    bool visited = false;
    Paths head;
    Paths exit;
  };

  std::span<const EdgeEnd> ends_in(int scope) const {
    if (scope == 0) return ends_;
    const auto from = [&](Position position) {
      return std::ranges::lower_bound(ends_, position, {}, &EdgeEnd::position);
    };
    return {from(waits_before(scopes_[scope].begin + 1)), from(waits_before(scopes_[scope].end))};
  }

  Paths walk_scope(int scope, Paths paths) {
    const std::span<const EdgeEnd> own = ends_in(scope);
    const EdgeEnd* next = own.data();
    const std::vector<int>& children = children_[scope];
    for (size_t i = 0; i < children.size(); ++i) {
      for (const EdgeEnd* first = ends_in(children[i]).data(); next != first; ++next)
        pass(*next, scope, paths);
      if (scopes_[children[i]].kind == ScopeKind::Loop) {
        paths = walk_loop(children[i], paths);
      } else {
        paths = walk_branch(children[i], children[i + 1], paths);
        ++i;
      }
      next = std::to_address(ends_in(children[i]).end());
    }
    for (; next != std::to_address(own.end()); ++next) pass(*next, scope, paths);
    return paths;
  }

  /// The ends of outer edges run even on a path that leaves their place out.
  Paths skip(int scope, Paths paths) {
    for (const EdgeEnd& end : ends_in(scope))
      if (!timeline_.within(end.scope, scope)) pass(end, scopes_[scope].parent, paths);
    return paths;
  }

  Paths walk_branch(int then_side, int else_side, const Paths& entry) {
    Paths paths = skip(else_side, walk_scope(then_side, entry));
    absorb(paths, walk_scope(else_side, skip(then_side, entry)));
    return paths;
  }

  // What reaches a loop's head is kept between visits, so that nesting does not multiply the work.
  Paths walk_loop(int scope, const Paths& entry) {
    Loop& loop = loops_[scope];
    const Range& trips = scopes_[scope].trips;
    for (bool again = absorb(loop.head, entry) || !loop.visited; again;
         again = trips.high > 1 && absorb(loop.head, loop.exit)) {
      loop.visited = true;
      loop.exit = walk_scope(scope, loop.head);
    }
    Paths paths = loop.exit;
    if (trips.low == 0) absorb(paths, skip(scope, entry));
    for (const EdgeEnd& end : ends_in(scope)) {
      if (!end.sets || scopes_[end.scope].loop != timeline_.outer_loop(scope)) continue;
      for (Knowers& path : paths)
        if (path[as_promised(edges_[end.edge])]) path.set(as_carrier(edges_[end.edge]));
    }
    return paths;
  }

  /// `scope` is where the end stands on these paths.
  void pass(const EdgeEnd& end, int scope, Paths& paths) {
    spend_work();
    const Edge& edge = edges_[end.edge];
    if (edge.is_barrier()) {
      if (edge.from == Pipe::All) paths.clear();
    } else if (flag_number(edge) == flag_number(user_)) {
      if (end.sets && !paths.empty()) overtakes_[&end - ends_.data()] = true;
      paths.clear();
      if (!end.sets) paths.push_back(Knowers().set(as_pipe(edge.to)));
    } else {
      const bool in_inner_loop = scopes_[scope].loop != scopes_[end.scope].loop;
      const size_t teller = end.sets ? as_pipe(edge.from) : as_carrier(edge);
      const size_t hearer = !end.sets       ? as_pipe(edge.to)
                            : in_inner_loop ? as_promised(edge)
                                            : as_carrier(edge);
      for (Knowers& path : paths)
        if (path[teller]) path.set(hearer);
    }
    // What S has waited for is over before anything later is issued.
    std::erase_if(paths,
                  [&](const Knowers& path) { return path[as_pipe(user_.from)] || path[as_pipe(Pipe::S)]; });
  }

  const Edge& user_;
  const std::vector<Edge>& edges_;
  const std::vector<EdgeEnd>& ends_;
  const Timeline& timeline_;
  const std::vector<Scope>& scopes_;
  std::vector<std::vector<int>> children_;
  std::vector<Loop> loops_;
  std::vector<bool> overtakes_;
};

}  // namespace

std::vector<bool> find_overtaking_sets(const Edge& user, const std::vector<Edge>& edges,
                                       const std::vector<EdgeEnd>& ends, const Timeline& timeline) {
  return Search(user, edges, ends, timeline).run();
}

}  // namespace ptolab
