#pragma once

#include <deque>

#include "hw/device/device.h"
#include "sim/aicpu/run.h"
#include "sim/interpreter/run_state.h"

namespace ptolab {

/// A compiled task graph as the AICPU model takes it. The tasks are submitted in a manual scope, so their
/// `after` lists are the only edges. Its time includes one launch.
struct SimulatedGraph {
  /// The request has an argument for every parameter. All three must outlive this.
  SimulatedGraph(const TaskGraph& source, const Chip& chip, const RunRequest& request);

  RuntimeGraph graph;
  std::deque<Executable> executables;
  std::vector<TaskKernel> kernels;
  /// By task: whether its instructions depend on data that an earlier task computes.
  std::vector<bool> needs_earlier_values;
};

}  // namespace ptolab
