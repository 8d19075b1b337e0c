#include "hw/device/graph_arguments.h"

#include <algorithm>

#include "sim/interpreter/data_flow.h"

namespace ptolab {

DimensionValues dimensions_of(const std::vector<GraphParameter>& parameters, const Arguments& arguments) {
  DimensionValues values;
  for (size_t i = 0; i < std::min(parameters.size(), arguments.size()); ++i)
    if (parameters[i].role == ParameterRole::Dimension) values[parameters[i].name] = arguments[i].scalar;
  return values;
}

std::vector<int64_t> shape_of(const GraphParameter& parameter, const DimensionValues& dimensions) {
  std::vector<int64_t> shape;
  for (const Extent& extent : parameter.shape.value()) shape.push_back(extent.evaluate(dimensions));
  return shape;
}

int64_t stated_bytes(const GraphParameter& parameter, const DimensionValues& dimensions) {
  return parameter.shape
             ? (product_of(*parameter.shape) * size_of(parameter.type.element)).evaluate(dimensions)
             : 0;
}

Arguments with_constants(const TaskGraph& graph, Arguments arguments) {
  arguments.resize(graph.parameters.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const GraphParameter& parameter = graph.parameters[i];
    if (parameter.role == ParameterRole::Workspace || parameter.role == ParameterRole::Output)
      arguments[i].given = true;
    if (parameter.role != ParameterRole::Constant || arguments[i].tensor || arguments[i].room) continue;
    arguments[i] = {.given = true,
                    .tensor = std::make_shared<Tensor>(
                        Tensor{parameter.type.element, shape_of(parameter, {}), *parameter.contents})};
  }
  return arguments;
}

Arguments without_idle_weights(const TaskGraph& graph, const RunRequest& request) {
  Arguments arguments = request.arguments;
  const auto is_weight = [](const GraphParameter& parameter) {
    return parameter.role == ParameterRole::Constant && is_float(parameter.type.element);
  };
  if (!request.outputs.empty() || std::ranges::none_of(graph.parameters, is_weight)) return arguments;
  std::vector<bool> matters(graph.parameters.size());
  const std::vector<bool> steers = tasks_that_steer(graph);
  for (size_t i = 0; i < graph.tasks.size(); ++i) {
    const Task& task = graph.tasks[i];
    const Kernel& kernel = task.compiled.kernel;
    const bool needs_values = steers[i] || depends_on_computed_data(kernel, written_parameters(kernel));
    const std::vector<bool> by_scalar = scalar_read_parameters(kernel);
    for (size_t place = 0; place < task.parameters.size(); ++place)
      if (needs_values || by_scalar[place]) matters[task.parameters[place]] = true;
  }
  arguments.resize(graph.parameters.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    if (is_weight(graph.parameters[i]) && !matters[i] && !arguments[i].tensor)
      arguments[i] = {.given = true, .room = std::ssize(*graph.parameters[i].contents)};
  return arguments;
}

RunRequest task_request(const Task& task, const RunRequest& request, const std::vector<int>& wanted) {
  RunRequest result = request;
  result.blocks = task.blocks;
  result.arguments.clear();
  result.outputs.clear();
  for (const int parameter : task.parameters) result.arguments.push_back(request.arguments[parameter]);
  for (const int parameter : wanted) {
    const auto found = std::find(task.parameters.begin(), task.parameters.end(), parameter);
    if (found != task.parameters.end())
      result.outputs.push_back(static_cast<int>(found - task.parameters.begin()));
  }
  return result;
}

}  // namespace ptolab
