// From a function with calls and sections to the plain code of one core type.
#pragma once

#include "compiler/ir/ir.h"
#include "support/limits.h"

namespace ptolab {

/// The core types that run `function`: the stated one, or those of its sections, callees and ops.
std::vector<CoreKind> cores_of(const Module& module, const Function& function);

/// `function` as `core` runs it: calls and its own sections are inlined, the other core's are dropped.
/// Throws InputError if an op of the other core type remains.
Function specialise(const Module& module, const Function& function, CoreKind core, const Limits& limits);

}  // namespace ptolab
