// The rules on a function's signature and on the ops that make handles of tiles, none of which moves data.
#pragma once

#include "compiler/ir/kernel.h"
#include "models/chip.h"

namespace ptolab {

/// It is for the kernel as written, since the passes drop handles that nothing uses.
std::vector<KernelBreach> judge_handles(const Kernel& kernel, const Chip& chip, bool keeps_addresses);

}  // namespace ptolab
