// What the vendor's compiler would make of a program, as far as the scalar unit's time depends on it.
#pragma once

#include "sim/interpreter/executable.h"

namespace ptolab {

/// Gives each of the program's ops its place in the machine code, and marks the scalar loads that can be
/// under way together.
void lay_out_code(Executable& executable, const Bytecode& code);

}  // namespace ptolab
