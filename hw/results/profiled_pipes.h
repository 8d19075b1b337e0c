// Pipe times as the vendor's profiler counts them: the mean over blocks, times the number of waves in which
// the blocks run (Ascend/msprof at 9ba1ac7b, analysis/msconfig/ai_core_config.py). That is the mean over
// cores only if every core runs as many blocks as any other.
#pragma once

#include <map>
#include <string>

#include "sim/timing/simulate.h"

namespace ptolab {

struct Waves {
  /// A block with a cube core takes its vector cores along, so `vector_cores` counts only without any.
  Waves(double blocks, int cube_cores, int vector_cores);

  double count;
  double per_core_mean;  ///< Turns a mean over the cores in use into the profiler's figure.
};

/// For ResultRecord::pipes_us, from the timing of one launch of `blocks` blocks.
std::map<std::string, double> profiled_pipes_us(const Timing& timing, int blocks);

}  // namespace ptolab
