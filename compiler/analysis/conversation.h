// Which loop of a block's cube program talks to which loop of its vector program, and in what order.
#pragma once

#include "compiler/analysis/program_facts.h"

namespace ptolab {

/// Two loops that make the same number of trips. Each iteration pops just what its twin pushes, and nothing
/// is under way when they begin.
struct LoopPair {
  const Op* cube;
  const Op* vector;
};

/// Inner loops come before those around them.
std::vector<LoopPair> find_loop_pairs(const ProgramFacts& cube, const ProgramFacts& vector);

/// A push, claim, pop or free, as one iteration runs it.
struct FifoStep {
  int part = 0;  ///< The place in the body of the op that is it, or holds it.
  const Op* op = nullptr;
  int channel = 0;
  int slots = 0;
  bool waits_for_room = false;
  bool makes_room = false;
};

/// Whether each slot that needs an op to give it up is given up before the next is taken, in the same block.
bool gives_up_slots_at_once(const ProgramFacts& facts, Arch arch);

/// Empty if their number is not fixed or is large, or if a slot is held while the next is taken.
std::optional<std::vector<FifoStep>> fifo_steps_of(const Op& loop, const ProgramFacts& facts, Arch arch);

}  // namespace ptolab
