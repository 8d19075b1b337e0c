// The changes that are worth trying on a kernel, the most promising first.
#pragma once

#include "experiments/advice/line_uses.h"

namespace ptolab::advice {

/// Other choices of the compiler, and other launch sizes.
std::vector<Rivals> option_changes(const Bench& bench, const LineUses& uses);
/// Loads to drop, to hoist or to send past L2, and what rows and banks cost.
std::vector<Change> data_changes(const Bench& bench, const LineUses& uses);
/// Barriers and flags to remove or to weaken, if the kernel runs with its own.
std::vector<Change> sync_changes(const Bench& bench, const LineUses& uses);

}  // namespace ptolab::advice
