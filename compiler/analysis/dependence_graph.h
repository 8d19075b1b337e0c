// All that binds the order of a block's ops. Unlike find_dependences, it does not rely on today's order, nor
// leave out what a pipe keeps by itself.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/analysis/op_timeline.h"

namespace ptolab {

enum class DependenceKind : uint8_t {
  ReadAfterWrite,
  WriteAfterRead,
  WriteAfterWrite,
  Value,  ///< A result, or the valid shape of a handle.
  Fifo,   ///< One end talks to another core through a FIFO.
  Order,  ///< Nothing proves that the two can change places.
};

/// Between two accesses to the same bytes, of which at least one writes.
inline DependenceKind kind_of_conflict(bool first_writes, bool second_writes) {
  return !first_writes    ? DependenceKind::WriteAfterRead
         : !second_writes ? DependenceKind::ReadAfterWrite
                          : DependenceKind::WriteAfterWrite;
}

/// Its vertices are the ops of one block, by their places. A loop or a branch stands for all that it holds.
/// Any order that keeps the edges of distance 0 gives the same values.
struct DependenceGraph {
  struct Edge {
    int from = 0;
    int to = 0;
    DependenceKind kind = DependenceKind::Order;
    int distance = 0;  ///< The least number of iterations between the two.
  };
  struct Vertex {
    std::vector<int> nodes;  ///< Its work, in the timeline.
    bool is_fence = false;   ///< Nothing passes it, in its own iteration or any other.
    std::vector<Edge> in;
  };

  std::vector<Vertex> vertices;
};

/// Whether the op only computes a scalar, a view or a handle from its operands.
bool is_pure(const Op& op);
/// Whether it is a plain copy from GM to a tile.
bool is_load(const Op& op);

/// The program must have no flags, and must not change while this is in use.
class DependenceGraphs {
 public:
  DependenceGraphs(const Program& program, const Chip& chip);

  const Timeline& timeline() const { return timeline_; }
  /// The scope of a loop or of a branch's first side.
  int scope_of(const Op& op) const { return scopes_.at(&op); }
  /// The edges of distance 0. `loop` is the scope of the nearest loop around the block, or 0.
  DependenceGraph of_block(const Block& block, int loop) const;
  /// Also the edges between bytes that lead to later iterations, unless the body has a fence.
  DependenceGraph of_loop(const Op& loop) const;

  /// Whether its operands and its accesses in the timeline say all that the op does.
  bool is_understood(const Op& op) const;

 private:
  const Function& function_;
  Timeline timeline_;
  std::unordered_map<const Op*, std::vector<int>> nodes_;
  std::unordered_map<const Op*, int> scopes_;
  std::unordered_set<Value>
      plain_tiles_;  ///< Handles with a valid shape of their own, that no loop or branch passes on.
};

}  // namespace ptolab
