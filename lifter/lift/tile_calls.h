#pragma once

#include "lifter/lift/values.h"

namespace ptolab::lifter {

/// Adds the op of a ptolab_call: the first in the table with that function's name and such operands.
void lift_tile_call(llvm::CallInst& call, Values& values, const Inliner& names);
Operand lift_get_value(llvm::CallInst& call, Values& values, const Inliner& names);

}  // namespace ptolab::lifter
