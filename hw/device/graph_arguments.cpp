#include "hw/device/graph_arguments.h"

#include <algorithm>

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
    if (parameter.role != ParameterRole::Constant || arguments[i].tensor) continue;
    arguments[i] = {.given = true,
                    .tensor = std::make_shared<Tensor>(
                        Tensor{parameter.type.element, shape_of(parameter, {}), *parameter.contents})};
  }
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
