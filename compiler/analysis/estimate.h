#pragma once

#include "compiler/analysis/op_timeline.h"

namespace ptolab {

/// What one iteration of a loop asks of each pipe, by the chip's cost models but without simulating.
struct IterationCost {
  PerPipe<double> busy{};
  PerPipe<double> latency{};  ///< The longest of any one instruction.
};

IterationCost estimate_iteration(const Timeline& timeline, const Chip& chip, int loop);

}  // namespace ptolab
