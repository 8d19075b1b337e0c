#include "hw/device/graph_arguments.h"

#include <algorithm>
#include <numeric>

#include "sim/interpreter/data_flow.h"
#include "sim/memory/global_memory.h"

namespace ptolab {
namespace {

/// An input's elements as the leading block of the output that continues it.
Argument with_room(const Argument& argument, const GraphParameter& input, const GraphParameter& output,
                   const DimensionValues& dimensions) {
  Argument roomy{.given = argument.given, .seeded = argument.seeded};
  const int64_t bytes = stated_bytes(input, dimensions);
  if (bytes == 0) return {.given = true};
  if (!argument.tensor && argument.fill == Fill{}) return roomy;
  const std::vector<int64_t> kept = shape_of(input, dimensions), shape = shape_of(output, dimensions);
  // They differ along one axis at most, so each has one run for every place along the axes before that.
  const int64_t runs =
      std::accumulate(kept.begin(), std::ranges::mismatch(kept, shape).in1, int64_t{1}, std::multiplies());
  Tensor tensor{output.type.element, shape, std::string(stated_bytes(output, dimensions), '\0')};
  Kernel holder;
  holder.parameters.emplace_back().type = input.type;
  const Arguments held{argument};
  GlobalMemory memory(holder, held, INT64_MAX);
  const int64_t run = bytes / runs, pitch = std::ssize(tensor.bytes) / runs;
  for (int64_t i = 0; i < runs; ++i) memory.read(0, i * run, run, tensor.bytes.data() + i * pitch);
  roomy.tensor = std::make_shared<Tensor>(std::move(tensor));
  return roomy;
}

}  // namespace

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
  const DimensionValues dimensions = dimensions_of(graph.parameters, arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const GraphParameter& parameter = graph.parameters[i];
    if (parameter.role == ParameterRole::Workspace || parameter.role == ParameterRole::Output)
      arguments[i].given = true;
    if (const std::optional<int> input = parameter.continues; input && !arguments[i].tensor)
      arguments[i] = with_room(arguments[*input], graph.parameters[*input], parameter, dimensions);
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
