#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

/// Unrolls each loop by the period of the scalars that pick its tiles, so that their addresses are constants:
///
///   for i = 0 to n { B(i, f); f = 1 - f }    becomes    for i = 0 to n step 2 { B(i, 0); if (i + 1 < n) B(i
///   + 1, 1) }
///
/// A loop that can be entered in the middle of its cycle starts that many steps early, and skips those
/// copies. A short loop whose index is part of an address is unrolled whole. What would grow too large is
/// left alone.
/// Returns the indices of the loops that now go round a cycle.
std::vector<Value> follow_slots(Function& function);

}  // namespace ptolab
