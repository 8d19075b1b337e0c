#include <algorithm>

#include "compiler/passes/sync/edge.h"

namespace ptolab {

std::vector<EdgeEnd> ends_of(const std::vector<Edge>& edges, const Timeline& timeline) {
  using enum EdgeEnd::Role;
  std::vector<EdgeEnd> ends;
  for (size_t index = 0; index < edges.size(); ++index) {
    const Edge& edge = edges[index];
    if (!edge.is_barrier()) ends.push_back({edge.set, Plain, edge.scope, index, true});
    ends.push_back({edge.wait, Plain, edge.scope, index, false});
    if (!edge.is_token() || !edge.primes) continue;
    const Scope& loop = timeline.scopes[edge.primed_around];
    ends.push_back({just_before(loop.op_begin), Prime, loop.parent, index, true});
    ends.push_back({after(loop.op_end), Drain, loop.parent, index, false});
  }
  std::ranges::stable_sort(ends, {}, [](const EdgeEnd& end) { return std::pair(end.position, end.role); });
  return ends;
}

}  // namespace ptolab
