#pragma once

#include <set>

#include "compiler/ir/kernel.h"
#include "models/chip.h"

namespace ptolab {

/// Where a loop holds up S after an inner loop that loads, the next iteration's first loads are not issued in
/// time. So the inner loop's first trip is written out, and its loads can become a stage of the outer loop.
/// Returns the indices of those outer loops.
std::set<Value> peel_first_trips(Program& program, const Chip& chip);

}  // namespace ptolab
