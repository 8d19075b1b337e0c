#pragma once

#include "compiler/analysis/loop_states.h"

namespace ptolab {

/// States that some arguments of a loop's body go round in, whatever the others do.
struct SlotCycle {
  std::vector<size_t> arguments;
  /// For each phase, the loop's heads that are in it.
  std::vector<std::vector<size_t>> phases;
  /// Those in which the loop can begin. 0 is one of them.
  std::set<size_t> entry_phases{0};

  size_t period() const { return phases.size(); }
};

/// All heads in one phase.
SlotCycle no_cycle(const LoopStates& states);

/// Cycles over as many arguments as can be. Each run of the loop stays in one of them.
/// With `one_entry` there is just one, which is always entered at its start.
std::vector<SlotCycle> find_cycles(const LoopStates& states, bool one_entry);

}  // namespace ptolab
