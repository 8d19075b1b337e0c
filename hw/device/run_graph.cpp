// Device's way of running a task graph through single launches.
#include <algorithm>

#include "compiler/cpp/lifted_pointers.h"
#include "hw/device/graph_arguments.h"
#include "hw/device/guesses.h"
#include "sim/interpreter/data_flow.h"
#include "support/progress_log.h"

namespace ptolab {
namespace {

int64_t bytes_of(const GraphParameter& parameter, const DimensionValues& dimensions, const Limits& limits) {
  const int64_t bytes = stated_bytes(parameter, dimensions);
  if (bytes > limits.tensor_bytes)
    fail("'{}' needs {} bytes, but the limit on tensor data is {} (--max-tensor-bytes)", parameter.name,
         bytes, limits.tensor_bytes);
  return bytes;
}

/// Gives a tensor that a kernel saw as flat memory its stated shape.
void restore_shape(Tensor& tensor, const GraphParameter& parameter, const RunRequest& request,
                   const DimensionValues& dimensions) {
  if (!parameter.shape) return;
  tensor.element = parameter.is_boolean ? Element::I1 : parameter.type.element;
  tensor.shape = shape_of(parameter, dimensions);
  tensor.bytes.resize(bytes_of(parameter, dimensions, request.limits));
}

/// A pointer of C++ has no shape, and perhaps no type, but those of the array that was given for it.
void restore_lifted(Tensor& tensor, const Argument& argument) {
  if (argument.tensor && argument.tensor->bytes.size() == tensor.bytes.size()) {
    tensor.element = argument.tensor->element;
    tensor.shape = argument.tensor->shape;
  } else {
    tensor.shape = {std::ssize(tensor.bytes) / size_of(tensor.element)};
  }
}

}  // namespace

void add_counts(const RunResult& part, RunResult& whole) {
  whole.source = part.source;
  whole.checked = part.checked;
  whole.instructions += part.instructions;
  whole.tile_ops += part.tile_ops;
  whole.tile_ops_executed += part.tile_ops_executed;
  whole.could_work = whole.could_work || part.could_work;
  whole.worked = whole.worked || part.worked;
  whole.read_global = whole.read_global || part.read_global;
  whole.wrote_global = whole.wrote_global || part.wrote_global;
  whole.warnings.insert(whole.warnings.end(), part.warnings.begin(), part.warnings.end());
}

RunResult Device::run_graph(const TaskGraph& graph, const Chip& chip, RunRequest request) {
  if (std::ssize(graph.tasks) > request.limits.tasks)
    fail("the graph has {} tasks, but the limit is {} (--max-tasks)", graph.tasks.size(),
         request.limits.tasks);
  request.arguments = with_constants(graph, std::move(request.arguments));
  refuse_guessed_dimensions(graph, request.arguments);
  const Task& first = graph.tasks.at(0);
  const auto is_of_first = [&](int i) { return std::ranges::count(first.parameters, i) > 0; };
  const bool one_launch =
      graph.tasks.size() == 1 && !request.aicpu && std::ranges::all_of(request.outputs, is_of_first);
  RunResult result;
  if (one_launch) {
    result = locating_errors(
        first, [&] { return run(first.compiled, chip, task_request(first, request, request.outputs)); });
    GuessTrail trail(graph, request.arguments);
    trail.follow(first, result);
    trail.conclude(request.outputs, result);
  } else {
    result = run_tasks(graph, chip, request);
  }
  refuse_guesses(graph.parameters, result);
  // A kernel without ops is the way to time a launch, but a graph without any has only empty tensors.
  if (result.timing && !result.worked && (result.could_work || !is_bare_kernel(graph))) {
    if (request.outputs.empty()) refuse_idle_run(graph.parameters, request.arguments);
    result.timing.reset();
  }
  const DimensionValues dimensions = dimensions_of(graph.parameters, request.arguments);
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    if (is_lifted(first.compiled.kernel))
      restore_lifted(result.outputs[i], request.arguments[request.outputs[i]]);
    restore_shape(result.outputs[i], graph.parameters[request.outputs[i]], request, dimensions);
  }
  return result;
}

RunResult Device::run_tasks(const TaskGraph& graph, const Chip& chip, const RunRequest& request) {
  const DimensionValues dimensions = dimensions_of(graph.parameters, request.arguments);
  RunRequest state = request;
  RunResult whole;
  GuessTrail trail(graph, request.arguments);
  const std::vector<bool> steers = tasks_that_steer(graph);
  for (size_t i = 0; i < graph.tasks.size(); ++i) {
    const Task& task = graph.tasks[i];
    ProgressLog::note(i, graph.tasks.size(), request.check ? "checking" : "running");
    const std::vector<int> wanted = !request.outputs.empty() || steers[i] ? task.writes : std::vector<int>{};
    RunResult part =
        locating_errors(task, [&] { return run(task.compiled, chip, task_request(task, state, wanted)); });
    add_counts(part, whole);
    trail.follow(task, part);
    if (part.is_void()) {
      trail.conclude({}, whole);
      whole.findings = std::move(part.findings);
      whole.faulty_task = static_cast<int>(i);
      whole.timing.reset();
      return whole;
    }
    for (size_t k = 0; k < wanted.size(); ++k) {
      restore_shape(part.outputs[k], graph.parameters[wanted[k]], request, dimensions);
      part.outputs[k].element = graph.parameters[wanted[k]].type.element;
      state.arguments[wanted[k]] = {.given = !trail.is_guessed(wanted[k]),
                                    .tensor = std::make_shared<Tensor>(std::move(part.outputs[k]))};
    }
    if (!part.timing) continue;
    if (!whole.timing) whole.timing = Timing{.clock_mhz = part.timing->clock_mhz, .scheduled = false};
    whole.task_spans.emplace_back(whole.timing->time_us, whole.timing->time_us + part.timing->time_us);
    whole.timing->time_us += part.timing->time_us;
    whole.timing->cycles += part.timing->cycles;
    whole.timing->launch_us += part.timing->launch_us;
  }
  for (const int parameter : request.outputs) {
    const std::shared_ptr<const Tensor>& tensor = state.arguments[parameter].tensor;
    whole.outputs.push_back(tensor ? *tensor : Tensor{});
  }
  trail.conclude(request.outputs, whole);
  return whole;
}

}  // namespace ptolab
