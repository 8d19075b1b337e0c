// A C++ kernel in auto mode arrives with provisional addresses, which only tell its tiles apart.
#pragma once

#include "compiler/ir/kernel.h"

namespace ptolab {

bool has_provisional_addresses(const Kernel& kernel);

/// Moves every address to where the analysis keeps tiles without one, so that none is taken for real.
void set_addresses_aside(Function& function);

}  // namespace ptolab
