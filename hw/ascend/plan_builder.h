#pragma once

#include "hw/ascend/launch_plan.h"
#include "hw/device.h"

namespace ptolab {

/// A task's launch, without its words.
PlanLaunch plan_launch(const Task& task, const Chip& chip, bool vendor_auto);
/// The bytes behind a parameter of the graph that its tasks use for the slots of FIFOs.
int64_t fifo_bytes(const TaskGraph& graph, int parameter);

/// Makes a LaunchPlan from graphs that take the same leading arguments. The simulator says how large the
/// tensors are, and what they should hold afterwards.
class PlanBuilder {
 public:
  /// Without `request.check`, outputs are not compared.
  PlanBuilder(const Chip& chip, RunRequest request);

  /// Returns the simulator's result, with the request's outputs. If that has findings, nothing is added.
  RunResult add(const TaskGraph& graph, bool vendor_auto);
  /// The buffer of a leading parameter.
  int buffer_of(int parameter) const { return buffers_by_parameter_.at(parameter); }
  LaunchPlan finish();

 private:
  std::vector<std::optional<int>> place_buffers(const TaskGraph& graph, const Arguments& arguments);
  SharedBytes share(std::string bytes);

  Chip chip_;
  RunRequest request_;
  LaunchPlan plan_;
  std::map<int, int> buffers_by_parameter_;
  std::vector<int> workspaces_;
  std::map<std::string, SharedBytes> contents_by_hash_;
  /// The schedules of one graph, and the choices for one text, compute the same up to rounding.
  std::map<std::string, std::map<int, SharedBytes>> expected_by_subject_;
};

}  // namespace ptolab
