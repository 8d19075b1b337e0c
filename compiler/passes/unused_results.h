#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

/// Drops the integers that a branch or an `scf.for` passes on for nothing, and the ops that only compute
/// them.
void remove_unused_results(Function& function);

}  // namespace ptolab
