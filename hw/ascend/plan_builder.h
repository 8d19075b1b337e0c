#pragma once

#include "hw/ascend/launch_plan.h"
#include "hw/device/device.h"

namespace ptolab {

/// A task's launch, without its words. Its symbol follows from its code and from `variant`.
PlanLaunch plan_launch(const Task& task, const Chip& chip, bool vendor_auto, std::string_view variant = {});
/// The bytes behind a parameter of the graph that its tasks use for the slots of FIFOs.
int64_t fifo_bytes(const TaskGraph& graph, int parameter);

/// Makes a LaunchPlan from graphs that take the same leading arguments. The simulator says how large the
/// tensors are, and what they should hold afterwards.
class PlanBuilder {
 public:
  /// Without `request.check`, outputs are not compared.
  PlanBuilder(const Chip& chip, RunRequest request);

  /// Returns the simulator's result, with the request's outputs. If that has findings, nothing is added.
  /// `choices` tells the variant from others with the same code.
  RunResult add(const TaskGraph& graph, bool vendor_auto, std::string_view choices = {});
  /// The buffer of a leading parameter.
  int buffer_of(int parameter) const { return buffers_by_parameter_.at(parameter); }
  LaunchPlan finish();

 private:
  std::vector<std::optional<int>> place_buffers(const TaskGraph& graph, const Arguments& arguments);
  std::vector<Finding> expect_outputs(const TaskGraph& graph, const std::vector<std::optional<int>>& places,
                                      PlanVariant& variant);
  SharedBytes share(std::string bytes);

  Chip chip_;
  RunRequest request_;
  Arguments card_arguments_;  ///< The request's, with inputs for those that no result depends on.
  LaunchPlan plan_;
  std::map<int, int> buffers_by_parameter_;
  std::vector<int> workspaces_;
  std::map<std::string, SharedBytes> contents_by_hash_;
  /// The schedules of one ONNX graph compute the same up to rounding.
  std::map<std::string, std::map<int, PlanOutput>> expected_by_graph_;
};

}  // namespace ptolab
