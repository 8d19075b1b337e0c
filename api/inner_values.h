#pragma once

#include "api/kernel_commands.h"
#include "compiler/graph/onnx/model.h"
#include "hw/inspect/op_run.h"

namespace ptolab::api {

/// A copy of an ONNX graph in which some inner values are outputs too, so that fusion keeps them. It is never
/// timed.
class OpenedGraph {
 public:
  /// Throws InputError for a name that no node gives.
  OpenedGraph(const RunOptions& options, const std::vector<std::string>& names);

  /// Builds it for the arguments of a run of the unchanged graph.
  void bind(const Workload& unchanged, const RunRequest& request);
  int place_of(const std::string& name) const;
  std::vector<Tensor> compute(const std::vector<std::string>& names);

  const Build& build() const { return build_; }
  InspectedRun run() const { return {build_.graph, workload_->chip(), request_}; }

 private:
  std::unique_ptr<Workload> workload_;
  Build build_;
  RunRequest request_;
};

/// The nodes that a task computes, in the graph's order.
std::vector<const graphs::OnnxNode*> nodes_of_task(const Build& build, int task);
/// Null for an input or a constant.
const graphs::OnnxNode* node_giving(const Build& build, const std::string& value);

}  // namespace ptolab::api
