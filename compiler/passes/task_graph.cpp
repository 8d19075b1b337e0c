#include "compiler/passes/task_graph.h"

#include <algorithm>

namespace ptolab {

std::vector<GraphParameter> graph_parameters_of(const Kernel& kernel) {
  std::vector<GraphParameter> parameters;
  for (const auto& [name, type] : kernel.parameters)
    parameters.push_back(
        {name, type, type.kind == TypeKind::Pointer ? ParameterRole::Pointer : ParameterRole::Scalar});
  return parameters;
}

TaskGraph single_task_graph(Compiled compiled, int blocks, std::string path, std::string text) {
  TaskGraph graph{compiled.kernel.name, graph_parameters_of(compiled.kernel)};
  Task task{
      .compiled = std::move(compiled), .blocks = blocks, .path = std::move(path), .text = std::move(text)};
  for (int i = 0; i < static_cast<int>(graph.parameters.size()); ++i) {
    task.parameters.push_back(i);
    if (graph.parameters[i].role == ParameterRole::Pointer) task.reads.push_back(i);
  }
  task.writes = task.reads;
  graph.tasks.push_back(std::move(task));
  return graph;
}

void require_valid_addresses(const TaskGraph& graph, const Chip& chip) {
  for (const Task& task : graph.tasks)
    locating_errors(task, [&] { require_valid_addresses(task.compiled.kernel, chip); });
}

bool is_bare_kernel(const TaskGraph& graph) {
  return graph.tasks.size() == 1 &&
         std::none_of(graph.parameters.begin(), graph.parameters.end(),
                      [](const GraphParameter& parameter) { return parameter.shape.has_value(); });
}

}  // namespace ptolab
