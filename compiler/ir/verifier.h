#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

/// Throws InputError at the first op that breaks a rule of the IR on `arch`: structure, attributes, operand
/// kinds, tile types, and the memories and element types of tile ops.
void verify(const Function& function, Arch arch);
/// As above, for one op of the function and those nested in it.
void verify_op(const Op& op, const Function& function, Arch arch);

/// The parts of the above that hold one op to its definition.
void verify_attributes(const Op& op);
void verify_tile_op(const Op& op, const Function& function, Arch arch);

void verify_pointers(const Function& function);

}  // namespace ptolab
