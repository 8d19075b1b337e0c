// The passes of `--reorder`. Each takes programs without flags, and changes no bit of their results.
#pragma once

#include "compiler/ir/kernel.h"
#include "compiler/passes/loop_plan.h"
#include "models/chip.h"

namespace ptolab {

/// Moves a load that brings the same bytes in every iteration ahead of its loop, and drops one whose tile
/// still holds them. Tiles then live longer, so this goes before placement.
void drop_repeated_loads(Program& program, const Chip& chip);

struct Pipelining {
  /// If it is stated, every loop that can be cut into stages is, and loads that wait for nothing are a stage.
  std::optional<int> lead;
  int most_lead = 0;
  int spare_slots = 0;     ///< For a tile that crosses stages and pipes, beyond those that it must have.
  bool tiles_move = true;  ///< Whether placement may give them other addresses.
};

/// Software-pipelines the loops in which a tile goes to another core or pipe and comes back. A loop gets a
/// smaller lead if its trips or its FIFOs allow no more. This goes before placement, whose shared addresses
/// would tie the stages together.
std::vector<LoopPlan> pipeline_loops(Kernel& kernel, const Chip& chip, const Pipelining& options);

/// Gives each FIFO's ring on chip the slots that let its producer work ahead, if there is room. Unless
/// `roomy`, rings get no more than they must have. Placement must be free to move them.
void choose_ring_depths(Kernel& kernel, const Chip& chip, bool roomy);

/// List-schedules every block. Tiles have their addresses by now, so any order that is allowed also fits.
void schedule_blocks(Program& program, const Chip& chip);

}  // namespace ptolab
