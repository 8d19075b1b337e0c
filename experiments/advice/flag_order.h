// What a kernel's own flags and barriers order on every path, whatever its arguments. Both functions answer
// false where they cannot tell.
#pragma once

#include "compiler/ir/kernel.h"
#include "models/chip.h"

namespace ptolab::advice {

/// Whether `edited` orders all that `original` does, among ops that may touch the same bytes, the uses of one
/// flag, and signals. The two differ only in flags and barriers.
bool keeps_order(const Program& original, const Program& edited, const Chip& chip);

/// Whether it orders all ops of its core that may touch the same bytes, and can lose no set of a flag.
bool orders_everything(const Program& program, const Chip& chip);

}  // namespace ptolab::advice
