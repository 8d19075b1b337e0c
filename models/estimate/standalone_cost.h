#pragma once

#include "models/chip.h"
#include "models/work.h"

namespace ptolab {

struct StandaloneCost {
  double busy = 0;     ///< Cycles until the pipe can start its next instruction.
  double latency = 0;  ///< Further cycles until the result is complete.
};

/// The cost of `work` on an otherwise idle chip with a cold L2, for estimates made without simulating.
StandaloneCost standalone_cost(const Chip& chip, Pipe pipe, const Work& work);

}  // namespace ptolab
