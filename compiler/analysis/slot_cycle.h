#pragma once

#include "compiler/analysis/loop_states.h"

namespace ptolab {

/// Those arguments of a loop's body that go round together, whatever the others do.
struct SlotCycle {
  std::vector<size_t> arguments;
  size_t period = 1;
  /// For each of the loop's heads, its place in the cycle. That of the first is 0.
  std::vector<size_t> phases;
  std::set<size_t> entry_phases{0};
};

SlotCycle no_cycle(const LoopStates& states);

/// The cycle that takes in the most arguments. With `one_entry`, only one that is always entered at its
/// start.
SlotCycle find_cycle(const LoopStates& states, bool one_entry);

}  // namespace ptolab
