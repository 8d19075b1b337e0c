// The passes of `--reorder`. Each takes a program without flags, and changes no bit of its results.
#pragma once

#include "compiler/ir/kernel.h"
#include "models/chip.h"

namespace ptolab {

/// Moves a load that brings the same bytes in every iteration ahead of its loop, and drops one whose tile
/// still holds them. Tiles then live longer, so this goes before placement.
void drop_repeated_loads(Program& program, const Chip& chip);

/// List-schedules every block. Tiles have their addresses by now, so any order that is allowed also fits.
void schedule_blocks(Program& program, const Chip& chip);

}  // namespace ptolab
