#include "sim/aicpu/graph_launch.h"

#include "models/estimate/launch_cost.h"
#include "sim/timing/platform.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

Placement placement_of(const Chip& chip, const RuntimeTask& task) {
  const bool cube = task.kernels[0] >= 0;
  return {chip, {task.blocks, cube, task.cores_per_block() - int{cube}}};
}

LaunchCost cost_of(const Chip& chip, const RuntimeTask& task) {
  return placement_of(chip, task).launch_cost(chip, LaunchMode::Single);
}

}  // namespace

GraphLaunch::GraphLaunch(const Chip& chip, const GraphRun& run) : chip_(chip), run_(run) {
  const RuntimeTask& first = run.graph.tasks.at(0);
  const Placement placement = placement_of(chip, first);
  const auto of_a_thread =
      static_cast<int>(ceil_div(chip.cube_cores, run.threads)) * placement.slots_per_group;
  const int slots = first.sync_start ? placement.slots : std::min(placement.slots, of_a_thread);
  const AicpuParameters& costs = chip.aicpu;
  // A scheduler may have just missed the task, and see it a loop later.
  const double seen_us = costs.orchestrate_us + costs.submit_us + costs.loop_us;
  first_start_us_ = std::max(lead_us(0), seen_us + first_dispatch_us(chip, slots * placement.cores_per_slot,
                                                                     std::ssize(first.arguments)));
}

double GraphLaunch::lead_us(int task) const {
  const LaunchCost cost = cost_of(chip_, run_.graph.tasks[task]);
  // Only the first task's blocks are staggered.
  return task == 0 ? cost.before_us : cost.total_us;
}

double GraphLaunch::earliest_start(const CoreDispatch& dispatch) const {
  const LaunchParameters& launch = chip_.launch;
  if (dispatch.previous >= 0)
    if (const CoreDispatch& before = run_.dispatches[dispatch.previous]; before.task == dispatch.task)
      return before.end + chip_.when(Effect::Launch, launch.block_us);
  if (dispatch.task > 0) return std::max(first_start_us_, lead_us(dispatch.task));
  const Placement placement = placement_of(chip_, run_.graph.tasks[0]);
  const int group = std::min(placement.group_of(dispatch.block), placement.groups() - 1);
  return first_start_us_ + chip_.when(Effect::Launch, launch.stagger_us * group);
}

double GraphLaunch::before_first_start_us() const {
  double most = 0;
  for (const CoreDispatch& dispatch : run_.dispatches)
    most = std::max(most, lead_us(dispatch.task) - (dispatch.start - run_.first_start));
  return most;
}

double GraphLaunch::total_us() const {
  return std::max(before_first_start_us(), cost_of(chip_, run_.graph.tasks[0]).total_us);
}

}  // namespace ptolab
