// What binds the ops of a loop if parts of its body are to run in different iterations. Tiles that hold
// nothing from one iteration to the next bind nothing between them, since they can be given slots.
#pragma once

#include "compiler/analysis/program_facts.h"

namespace ptolab {

struct Iteration {
  /// An op of the body with all that it holds. After those, each value that the loop carries is one.
  struct Part {
    std::vector<int> nodes;  ///< Its work, in the timeline.
    unsigned pipes = 0;
    /// It only computes scalars and handles from what any part can know, so each can have a copy.
    bool is_repeatable = false;
    bool uses_fifo = false;
    bool is_load = false;
  };
  /// A dependence between bytes, from one node of the timeline to another.
  struct Edge {
    int from = 0;
    int to = 0;
    DependenceKind kind = DependenceKind::Order;
    int distance = 0;
  };
  /// Tiles that each iteration fills for itself, and that can move to other addresses.
  struct OwnBuffer {
    struct Use {
      int part = 0;
      bool overwrites = false;  ///< It is sure to write every byte.
    };
    int64_t bytes = 0;
    unsigned pipes = 0;
    std::map<Value, int64_t> offsets;  ///< Of its allocations.
    std::vector<Op> outer_handles;  ///< What defines the handles that come from outside the loop, in order.
    std::vector<Use> uses;          ///< In the order of the body.
  };

  const Op* loop = nullptr;
  int scope = 0;
  Range trips;
  std::vector<Part> parts;
  std::map<int, int> part_of;  ///< By node.
  std::vector<Edge> edges;
  /// Pairs of parts that must stay in one iteration: they share a value or a tile that can have no slots.
  std::vector<std::pair<int, int>> ties;
  std::vector<OwnBuffer> own_buffers;
  std::string obstacle;  ///< Why the body cannot be taken apart, if so. The rest is then incomplete.
};

/// Of an `scf.for`. Without `tiles_move`, no buffer is its own.
Iteration iteration_of(const Op& loop, const ProgramFacts& facts, bool tiles_move);

/// Sorts the buffers that are not in `lasting` into those that can have slots, and those that tie their
/// users.
void find_own_buffers(Iteration& iteration, const ProgramFacts& facts, const std::set<int>& lasting,
                      bool tiles_move);

}  // namespace ptolab
