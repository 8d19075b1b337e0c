// A planned flag pair or barrier, before it has an id or is an op.
#pragma once

#include "compiler/analysis/timeline.h"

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

  bool is_barrier() const { return from == to; }
  bool is_token() const { return wait < set; }
};

/// The edges that keep every dependence, each set as early and awaited as late as pays, and none implied by
/// the others along paths that always execute.
std::vector<Edge> plan_edges(const Timeline& timeline, const Chip& chip, CoreKind core);

/// Gives each flag an id below `id_limit`. Where they run out, the cheapest edges
/// are merged or shortened; with no id at all, they become full barriers.
void assign_ids(std::vector<Edge>& edges, const Timeline& timeline, int id_limit, bool avoid_library_id);

/// Turns edges into ops.
void insert_edges(const std::vector<Edge>& edges, const Timeline& timeline, Function& function);

}  // namespace ptolab
