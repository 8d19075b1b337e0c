#include "api/inner_values.h"

#include "compiler/driver/graph_source.h"
#include "hw/simulated/simulator.h"

namespace ptolab::api {

OpenedGraph::OpenedGraph(const RunOptions& options, const std::vector<std::string>& names) {
  WorkloadOptions loading = options.loading;
  loading.launch = options.timing.launch;
  loading.cache_folder.clear();
  loading.warn = [](const std::string&) {};
  loading.inner_values = names;
  workload_ = load_workload(options.kernel, loading);
}

void OpenedGraph::bind(const Workload& unchanged, const RunRequest& request) {
  const std::vector<GraphParameter>& parameters = unchanged.parameters();
  const auto outputs_end = std::ranges::count_if(
      parameters, [](const GraphParameter& parameter) { return parameter.role <= ParameterRole::Output; });
  request_ = {.arguments = request.arguments, .check = false, .limits = request.limits};
  request_.arguments.insert(request_.arguments.begin() + outputs_end,
                            workload_->parameters().size() - parameters.size(), Argument{});
  // The user's knobs are for the kernels of the unchanged graph.
  build_ = workload_->compilation(request_.arguments)->build({.compile = {.reorder = false}});
}

int OpenedGraph::place_of(const std::string& name) const {
  return find_parameter(workload_->parameters(), workload_->path(), name);
}

std::vector<Tensor> OpenedGraph::compute(const std::vector<std::string>& names) {
  RunRequest request = request_;
  for (const std::string& name : names) request.outputs.push_back(place_of(name));
  RunResult result = Evaluator().run_graph(build_.graph, workload_->chip(), request);
  if (!result.findings.empty())
    fail("cannot compute the inner values of {}: {}", workload_->path(), result.findings[0].message);
  return std::move(result.outputs);
}

std::vector<const graphs::OnnxNode*> nodes_of_task(const Build& build, int task) {
  const std::vector<int>& places = build.lowered->dispatch.kernels[build.kernel_of_task[task]].nodes;
  std::vector<const graphs::OnnxNode*> nodes;
  for (const int place : std::set(places.begin(), places.end()))
    nodes.push_back(&build.lowered->contract.model.nodes[place]);
  return nodes;
}

const graphs::OnnxNode* node_giving(const Build& build, const std::string& value) {
  for (const graphs::OnnxNode& node : build.lowered->contract.model.nodes)
    if (std::ranges::count(node.outputs, value) > 0) return &node;
  return nullptr;
}

}  // namespace ptolab::api
