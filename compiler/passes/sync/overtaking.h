#pragma once

#include "compiler/passes/sync/edge.h"

namespace ptolab {

/// Numbers the flags of one core.
inline constexpr int kFlagCount = kPipeCount * kPipeCount * kEventIds;
constexpr int flag_number(Pipe from, Pipe to, int id) {
  return (static_cast<int>(from) * kPipeCount + static_cast<int>(to)) * kEventIds + id;
}
inline int flag_number(const Edge& edge) { return flag_number(edge.from, edge.to, edge.id); }

/// For each of `ends`, whether it is a set of the flag that `user` has, and on some path no chain of flags
/// and barriers leads to it from the flag's previous wait.
std::vector<bool> find_overtaking_sets(const Edge& user, const std::vector<Edge>& edges,
                                       const std::vector<EdgeEnd>& ends, const Timeline& timeline);

}  // namespace ptolab
