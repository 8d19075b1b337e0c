// The tiles that one core writes in the memory of another. Only their address says which they are.
#pragma once

#include "compiler/ir/kernel.h"
#include "models/chip.h"

namespace ptolab {

/// Whether the kernel has both kinds of core, and a copy from one to the other.
bool shares_tiles(const Kernel& kernel);

/// Gives each such tile that both programs have from one alloc_tile without an address the same one in both.
void place_shared_tiles(Kernel& kernel, const Chip& chip);

/// The on-chip bytes that a core of the other kind writes.
using SharedBytes = std::vector<std::pair<Space, Region>>;
SharedBytes find_shared_bytes(const Kernel& kernel, const Chip& chip);

}  // namespace ptolab
