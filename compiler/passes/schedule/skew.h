#pragma once

#include "compiler/passes/schedule/stages.h"

namespace ptolab {

/// How one loop is to be pipelined. It points into no program, so it outlasts changes to other loops.
struct Skew {
  Skew(const Iteration& iteration, Stages of_parts, int lead_in_trips, int spare_slots);

  /// A buffer that one stage fills and a later one reads.
  struct Crossing {
    Iteration::OwnBuffer buffer;
    int slots = 0;
  };

  Value index;  ///< The loop's.
  Stages stages;
  int lead;
  std::vector<Crossing> crossings;
};

/// With a lead of 2:
///
///   for i = 0 to n { A(i); B(i) }    becomes    for i = 0 to min(2, n) { A(i) }
///                                               for i = 2 to n { A(i); B(i - 2) }
///                                               for i = max(2, n) to n + 2 { B(i - 2) }
///
/// Each stage computes its own scalars and handles. Tiles that cross stages are given addresses beyond the
/// memory, one for each slot, so placement must follow.
void skew_loops(Function& function, std::span<const Skew> skews);

}  // namespace ptolab
