#pragma once

#include "compiler/ir/kernel.h"
#include "sim/instruction.h"

namespace ptolab {

/// On A5, the cube core reaches its second vector core with ids this much higher.
inline constexpr int kSecondVectorIds = 16;

/// The scope of a raw signal or a grid barrier. A wait that names no mode has that of the sets of its id.
/// FirstVector stands for both single vector cores; the core and the id decide which.
SignalScope signal_scope_of(const Op& op, const Kernel& kernel);

}  // namespace ptolab
