// A planned flag pair or barrier, before it has an id or is an op.
#pragma once

#include <set>

#include "compiler/analysis/op_timeline.h"
#include "compiler/ir/tile_op.h"

namespace ptolab {

/// A gap between nodes. Around node n lie, in order: its waits, its barriers and adjacent pairs, the node
/// itself, and its sets.
using Position = int;
constexpr Position waits_before(int node) { return 4 * node; }
constexpr Position just_before(int node) { return 4 * node + 1; }
constexpr Position after(int node) { return 4 * node + 3; }
constexpr int node_at(Position position) { return position / 4; }

/// Each time that `scope` runs, all that pipe `from` does up to `set` is complete before pipe `to` does
/// anything from `wait` on. An end that lies in a loop or branch inside `scope` still runs exactly once:
/// a set in the last iteration, a wait in the first, and either on whichever side is taken.
///
/// With `wait` before `set`, the wait is for the scope's previous run. Such a token is set once ahead of
/// the outermost loop and awaited once after it. A barrier has equal pipes and equal positions.
struct Edge {
  Pipe from = Pipe::S;
  Pipe to = Pipe::S;
  Position set = 0;
  Position wait = 0;
  int scope = 0;
  int id = -1;
  /// For a token: the loop that it is primed and drained around (0 for the whole function), and whether
  /// that is its own job. Tokens that are never held at once can be one and the same.
  int primed_around = 0;
  bool primes = true;
  /// Adjacent pairs at one position can form a chain, so they run in the order that they were planned in. A
  /// pair that has shrunk to this position has -1: its wait stood ahead of them all.
  int turn = 0;
  bool is_reply = false;  ///< It orders no data, but tells a pipe that a flag of its own is free again.

  bool is_barrier() const { return from == to; }
  bool is_token() const { return wait < set; }
};

/// A set, a wait or a barrier.
struct EdgeEnd {
  enum class Role : uint8_t { Drain, Plain, Prime };

  Position position = 0;
  Role role = Role::Plain;
  int scope = 0;  ///< It runs once each time that this does.
  size_t edge = 0;
  bool sets = false;
};

/// In the order that they run. Ends that meet on a path which skips their own place keep that order too.
std::vector<EdgeEnd> ends_of(const std::vector<Edge>& edges, const Timeline& timeline);

struct UsableIds {
  int limit = 0;
  LibraryFlags avoided = LibraryFlags::None;  ///< The most that a call of the program uses itself.
  std::set<std::pair<Pipe, Pipe>> spared;     ///< The pairs of pipes whose last id is kept for replies.

  int first(Pipe from, Pipe to) const {
    const bool is_taken = avoided == LibraryFlags::WithAll ||
                          (avoided != LibraryFlags::None && is_library_flag(from, to, kLibraryEventId));
    return is_taken ? kLibraryEventId + 1 : 0;
  }
};

/// The edges that keep every dependence, each set as early and awaited as late as pays, and none implied by
/// the others along paths that always execute.
std::vector<Edge> plan_edges(const Timeline& timeline, const Chip& chip, CoreKind core);

/// Gives each flag an id. Where they run out, the cheapest edges are merged or shortened; with no id at all,
/// they become full barriers.
void assign_ids(std::vector<Edge>& edges, const Timeline& timeline, const UsableIds& ids);

/// A flag is one bit, so a set that overtakes the previous wait is lost. Where no other flags rule that out,
/// the waiting pipe first replies:
///
///   set MTE2->V; wait MTE2->V; add;  load; set V->MTE2; wait V->MTE2; set MTE2->V
///
/// A full barrier stands in for a reply that finds no id. Returns the pairs of pipes to which that happened.
std::set<std::pair<Pipe, Pipe>> secure_reuse(std::vector<Edge>& edges, const Timeline& timeline,
                                             const UsableIds& ids);

/// Both of the above.
std::vector<Edge> with_safe_ids(const std::vector<Edge>& planned, const Timeline& timeline, UsableIds ids);

/// Likewise, but first merges the flags of a loop that would need replies in each iteration, which stall it.
std::vector<Edge> batched_with_safe_ids(std::vector<Edge> planned, const Timeline& timeline,
                                        const UsableIds& ids);

/// Turns edges into ops.
void insert_edges(const std::vector<Edge>& edges, const Timeline& timeline, Function& function);

}  // namespace ptolab
