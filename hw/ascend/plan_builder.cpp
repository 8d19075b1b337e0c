#include "hw/ascend/plan_builder.h"

#include <algorithm>

#include "compiler/emit/cpp.h"
#include "hw/graph_arguments.h"
#include "hw/simulator.h"
#include "sim/values/global_memory.h"
#include "support/hash.h"

namespace ptolab {
namespace {

bool is_pointer(const GraphParameter& parameter) { return parameter.type.kind == TypeKind::Pointer; }

bool may_be_output(const GraphParameter& parameter) {
  return parameter.role == ParameterRole::Output || parameter.role == ParameterRole::Pointer;
}

std::string subject_of(const TaskGraph& graph) {
  const Task& task = graph.tasks[0];
  return is_bare_kernel(graph) ? fmt::format("{} {}", task.blocks, task.text) : task.path;
}

/// What the simulator's memory holds before a run.
std::string initial_contents(const PlanBuffer& buffer, const Argument& argument) {
  if (argument.tensor) return argument.tensor->bytes;
  if (argument.fill.low == 0 && argument.fill.high == 0) return {};
  Kernel kernel;
  kernel.parameters.emplace_back().type.element = buffer.element;
  const Arguments arguments{argument};
  std::string bytes(buffer.bytes, '\0');
  GlobalMemory(kernel, arguments, INT64_MAX).read(0, 0, buffer.bytes, bytes.data());
  return bytes;
}

}  // namespace

PlanLaunch plan_launch(const Task& task, const Chip& chip, bool vendor_auto) {
  const Kernel& kernel = task.compiled.kernel;
  if (task.compiled.choices.sync == SyncMode::Ideal)
    fail("--sync ideal exists only in the simulator, so no card can run it");
  PlanLaunch launch{.blocks = task.blocks, .needs_sync_address = needs_sync_address(kernel)};
  locating_errors(task, [&] {
    // Variants share a process and a profile, so each needs a name of its own, the same in every search.
    const std::string suffix = "_" + hash_of(emit_cpp(task.compiled, chip, {vendor_auto})).substr(0, 8);
    launch.symbol = cpp_entry_name(kernel, {vendor_auto, suffix});
    launch.code = {emit_cpp(task.compiled, chip, {vendor_auto, suffix}),
                   kernel.programs.size() > 1                  ? CoreMix::Mixed
                   : kernel.programs[0].core == CoreKind::Cube ? CoreMix::Cube
                                                               : CoreMix::Vector,
                   vendor_auto};
  });
  return launch;
}

int64_t fifo_bytes(const TaskGraph& graph, int parameter) {
  int64_t bytes = 0;
  for (const Task& task : graph.tasks)
    for (int i = 0; i < std::ssize(task.parameters); ++i)
      if (task.parameters[i] == parameter)
        bytes = std::max(bytes, task.blocks * fifo_bytes_per_block(task.compiled.kernel, i));
  return bytes;
}

PlanBuilder::PlanBuilder(const Chip& chip, RunRequest request)
    : chip_(chip), request_(std::move(request)), plan_{chip.name,
                                                       chip.arch,
                                                       chip.cube_cores,
                                                       chip.vector_cores,
                                                       chip.memory.l2_bytes,
                                                       request_.timing.warm_l2,
                                                       request_.measure} {
  require_valid(plan_.options);
}

SharedBytes PlanBuilder::share(std::string bytes) {
  SharedBytes& shared = contents_by_hash_[hash_of(bytes)];
  if (!shared) shared = std::make_shared<const std::string>(std::move(bytes));
  return shared;
}

std::vector<std::optional<int>> PlanBuilder::place_buffers(const TaskGraph& graph,
                                                           const Arguments& arguments) {
  const DimensionValues dimensions = dimensions_of(graph.parameters, arguments);
  std::vector<PlanBuffer>& buffers = plan_.buffers;
  std::vector<std::optional<int>> places(graph.parameters.size());
  size_t workspaces = 0;
  for (int i = 0; i < std::ssize(graph.parameters); ++i) {
    const GraphParameter& parameter = graph.parameters[i];
    if (!is_pointer(parameter)) continue;
    const auto next = static_cast<int>(buffers.size());
    SharedBytes constant;
    if (parameter.role == ParameterRole::Constant) {
      constant = share(arguments[i].tensor->bytes);
      places[i] = std::ranges::find(buffers, constant, &PlanBuffer::initial) - buffers.begin();
    } else if (parameter.role == ParameterRole::Workspace) {
      if (workspaces == workspaces_.size()) workspaces_.push_back(next);
      places[i] = workspaces_[workspaces++];
    } else {
      places[i] = buffers_by_parameter_.try_emplace(i, next).first->second;
    }
    if (places[i] == next) buffers.push_back({parameter.name, parameter.type.element, 0, constant});

    int64_t& bytes = buffers[*places[i]].bytes;
    bytes = std::max({bytes, stated_bytes(parameter, dimensions), fifo_bytes(graph, i),
                      arguments[i].tensor ? std::ssize(arguments[i].tensor->bytes) : 0});
  }
  return places;
}

RunResult PlanBuilder::add(const TaskGraph& graph, bool vendor_auto) {
  PlanVariant variant;
  for (const Task& task : graph.tasks) variant.launches.push_back(plan_launch(task, chip_, vendor_auto));

  RunRequest request = request_;
  const std::string subject = subject_of(graph);
  const bool is_new = !expected_by_subject_.contains(subject);
  for (int i = 0; is_new && i < std::ssize(graph.parameters); ++i)
    if (may_be_output(graph.parameters[i]) && std::ranges::count(request.outputs, i) == 0)
      request.outputs.push_back(i);
  RunResult result = Simulator().run_graph(graph, chip_, request);
  if (!result.findings.empty()) return result;

  const Arguments arguments = with_constants(graph, request.arguments);
  const std::vector<std::optional<int>> places = place_buffers(graph, arguments);
  for (size_t i = 0; is_new && i < request.outputs.size(); ++i) {
    const int parameter = request.outputs[i], buffer = places[parameter].value();
    std::string& bytes = result.outputs[i].bytes;
    plan_.buffers[buffer].bytes = std::max(plan_.buffers[buffer].bytes, std::ssize(bytes));
    if (request.check && fifo_bytes(graph, parameter) == 0)
      expected_by_subject_[subject][buffer] = share(i < request_.outputs.size() ? bytes : std::move(bytes));
  }
  result.outputs.resize(request_.outputs.size());
  variant.expected = expected_by_subject_[subject];

  for (size_t t = 0; t < graph.tasks.size(); ++t) {
    const Task& task = graph.tasks[t];
    for (size_t i = 0; i < task.parameters.size(); ++i) {
      const int parameter = task.parameters[i];
      variant.launches[t].words.emplace_back() =
          places[parameter]
              ? PlanWord{places[parameter]}
              : PlanWord{
                    {}, encode(task.compiled.kernel.parameters[i].type.element, arguments[parameter].scalar)};
    }
  }
  plan_.variants.push_back(std::move(variant));
  return result;
}

LaunchPlan PlanBuilder::finish() {
  int64_t total = 0;
  for (const PlanBuffer& buffer : plan_.buffers) total += buffer.bytes;
  if (total > request_.limits.tensor_bytes)
    fail("the launch needs {} bytes, but the limit on tensor data is {} (--max-tensor-bytes)", total,
         request_.limits.tensor_bytes);
  for (const auto& [parameter, place] : buffers_by_parameter_) {
    PlanBuffer& buffer = plan_.buffers[place];
    if (parameter >= std::ssize(request_.arguments)) continue;
    if (std::string bytes = initial_contents(buffer, request_.arguments[parameter]); !bytes.empty())
      buffer.initial = share(std::move(bytes));
  }
  return std::move(plan_);
}

}  // namespace ptolab
