#include "hw/results/profiled_pipes.h"

#include <algorithm>
#include <cmath>

#include "support/csv_table.h"

namespace ptolab {

Waves::Waves(double blocks, int cube_cores, int vector_cores) {
  const double at_once = std::min<double>(blocks, std::max(cube_cores > 0 ? cube_cores : vector_cores, 1));
  count = std::ceil(blocks / at_once);
  per_core_mean = at_once * count / blocks;
}

std::map<std::string, double> profiled_pipes_us(const Timing& timing, int blocks) {
  const Waves waves(blocks, timing.cores[CoreKind::Cube].count, timing.cores[CoreKind::Vector].count);
  std::map<std::string, double> pipes;
  for (const CoreKind kind : {CoreKind::Cube, CoreKind::Vector})
    for (const Pipe pipe : kPipes)
      if (timing.cores[kind].count > 0 && has_pipe(kind, pipe))
        pipes[fmt::format("{}_{}", kCoreKindNames[kind], column_key(kPipeNames[pipe]))] =
            waves.per_core_mean * timing.microseconds(timing.cores[kind].pipes[pipe].busy);
  return pipes;
}

}  // namespace ptolab
