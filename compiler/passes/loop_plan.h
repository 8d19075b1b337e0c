// What the pipeliner has made of a kernel's loops, for reports.
#pragma once

#include <string>
#include <vector>

#include "models/hardware.h"
#include "support/error.h"

namespace ptolab {

/// A loop of one core, or the twin loops of the cube and vector programs.
struct LoopPlan {
  struct Side {
    CoreKind core = CoreKind::Vector;
    Location where;
    int stages = 1;
    int crossing_tiles = 0;  ///< Those that have been given slots.
  };
  /// An op of the body, as it was before the loop was changed.
  struct Step {
    Location where;
    CoreKind core = CoreKind::Vector;
    Pipe pipe = Pipe::S;
    bool runs_once = false;  ///< In each trip.
  };
  /// One step waits for another, of `distance` trips earlier, however many slots the tiles have.
  struct Link {
    int from = 0;
    int to = 0;
    int distance = 0;
  };

  std::vector<Side> sides;
  int lead = 0;          ///< 0 if it is not pipelined,
  std::string obstacle;  ///< and why not.
  std::vector<Step> steps;
  std::vector<Link> links;
};

struct LoopPlans {
  std::vector<LoopPlan> list;
};

}  // namespace ptolab
