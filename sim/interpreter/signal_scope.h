#pragma once

#include "compiler/ir/across_cores.h"
#include "sim/instruction.h"

namespace ptolab {

/// The scope of a raw signal or a grid barrier.
/// FirstVector stands for both single vector cores; the core and the id decide which.
SignalScope signal_scope_of(const Op& op, const Kernel& kernel);

}  // namespace ptolab
