// What it costs to get kernels running. The simulator and the compiler's estimates both count it from here.
#pragma once

#include "models/chip.h"
#include "models/conditions.h"

namespace ptolab {

/// A group is a cube core with its vector cores, which are launched as one. A `mixed` launch uses both kinds.
struct LaunchCost {
  LaunchCost(const Chip& chip, double groups, LaunchMode mode, bool mixed);

  double before_us = 0;  ///< Until the first group starts.
  double total_us = 0;   ///< Until the last one does.
};

/// From a task's being ready until it starts on cores that have run nothing yet, if one scheduler of the
/// AICPU sends it to `cores` of them. That is for the last to start.
double first_dispatch_us(const Chip& chip, int cores, int64_t tensors);

/// A task's entry function reads its list of arguments, and through it a descriptor for each tensor. The
/// core has just invalidated its data cache, so each line of those is a miss, and the scalar unit waits.
double cycles_to_unpack(const Chip& chip, int64_t arguments, int64_t tensors);

/// What a launch on that many clusters costs before its first instruction.
double launch_cycles(const Chip& chip, double clusters, LaunchMode mode);
/// From the end of a task on so many cube cores until the next one starts on so many vector cores.
double handover_cycles(const Chip& chip, int64_t cube_cores, int64_t vector_cores);

double microseconds_of(const Chip& chip, double cycles);

}  // namespace ptolab
