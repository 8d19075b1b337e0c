#pragma once

#include "sim/aicpu/run.h"

namespace ptolab {

/// The launch of a compiled graph. No task starts sooner after it begins than in a launch of its own.
///
/// The runtime submits and dispatches meanwhile. The first task's blocks wait until all of them have been
/// handed out, and then start as in a single launch, so that handing them out is not paid for twice.
class GraphLaunch {
 public:
  GraphLaunch(const Chip& chip, const GraphRun& run);

  /// The launch lets the dispatch start no sooner than this.
  double earliest_start(const CoreDispatch& dispatch) const;

  /// After the run: how long before the first start the launch must have begun.
  double before_first_start_us() const;
  /// The same with the first task's stagger, as for Timing::launch_us.
  double total_us() const;

 private:
  /// From the beginning of the launch to the task's first start, at least.
  double lead_us(int task) const;

  const Chip& chip_;
  const GraphRun& run_;
  double first_start_us_ = 0;
};

}  // namespace ptolab
