#pragma once

#include "compiler/ir/ir.h"

namespace ptolab::graphs {

/// Computes each scalar, pointer and view once, in the outermost block that has its operands, just ahead of
/// the first op that needs it. What nothing needs is dropped.
///
/// It also takes a division out of a branch, so it suits only generated code, whose divisors do not rely on
/// the branches around them.
void hoist_pure_ops(Function& function);

}  // namespace ptolab::graphs
