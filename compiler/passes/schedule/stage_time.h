#pragma once

#include "compiler/analysis/loop_work.h"
#include "compiler/passes/schedule/stages.h"

namespace ptolab {

/// Plays a few trips of one core's loop on pipes that run in order, with as many slots as it wants.
class StageTimer {
 public:
  StageTimer(const Iteration& iteration, const ProgramFacts& facts, const Chip& chip);

  double cycles(const Stages& stages, int lead) const;

 private:
  struct Step {
    int part = 0;
    Pipe pipe = Pipe::S;
    NodeTime time;
    std::vector<std::pair<int, int>> needs;  ///< A step, and how many trips earlier.
  };

  std::vector<Step> steps_;
  int trips_;
};

}  // namespace ptolab
