#include "hw/ascend/plan_builder.h"

#include <algorithm>

#include "compiler/emit/cpp.h"
#include "hw/ascend/source_launch.h"
#include "hw/device/built_code.h"
#include "hw/device/graph_arguments.h"
#include "hw/simulated/simulator.h"
#include "hw/simulated/stale_outputs.h"
#include "sim/interpreter/data_flow.h"
#include "sim/memory/global_memory.h"
#include "support/hash.h"

namespace ptolab {
namespace {

bool may_be_output(const GraphParameter& parameter) {
  return parameter.role == ParameterRole::Output || parameter.role == ParameterRole::Pointer;
}

/// Zeros would let a kernel that computes nothing pass the check of its outputs. What is to be saved starts
/// as it does on the simulator.
Arguments with_telling_inputs(const std::vector<GraphParameter>& parameters, const RunRequest& request) {
  Arguments arguments = request.arguments;
  for (int i = 0; i < std::min(std::ssize(parameters), std::ssize(arguments)); ++i) {
    Argument& argument = arguments[i];
    if (!argument.is_guess()) continue;
    argument.seeded = true;
    const GraphParameter& parameter = parameters[i];
    const bool is_input = parameter.role == ParameterRole::Input || parameter.role == ParameterRole::Pointer;
    // Wider integers may be indices.
    const bool is_data = is_float(parameter.type.element) ||
                         (parameter.type.element == Element::I8 && parameter.index_limit == 0);
    if (is_input && is_data && std::ranges::count(request.outputs, i) == 0)
      argument.fill = {-1, 1, static_cast<uint64_t>(i + 1) << 40};
  }
  return arguments;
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

PlanLaunch plan_launch(const Task& task, const Chip& chip, bool vendor_auto, std::string_view variant) {
  const Kernel& kernel = task.compiled.kernel;
  if (task.compiled.choices.sync == SyncMode::Ideal)
    fail("--sync ideal exists only in the simulator, so no card can run it");
  const CoreMix cores = is_built_as_mixed(kernel)                   ? CoreMix::Mixed
                        : kernel.programs[0].core == CoreKind::Cube ? CoreMix::Cube
                                                                    : CoreMix::Vector;
  if (builds_source(task.compiled, vendor_auto)) return source_launch(task, cores, variant);
  PlanLaunch launch{.blocks = task.blocks, .needs_sync_address = needs_sync_address(kernel)};
  locating_errors(task, [&] {
    // Variants share a process and a profile, so each needs a name of its own, the same in every search.
    const std::string suffix =
        "_" + hash_of(emit_cpp(task.compiled, chip, {vendor_auto}).append(variant)).substr(0, 8);
    launch.symbol = cpp_entry_name(kernel, {vendor_auto, suffix});
    launch.code = {emit_cpp(task.compiled, chip, {vendor_auto, suffix}), cores, vendor_auto};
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
    : chip_(chip),
      request_(std::move(request)),
      plan_{chip.name,
            chip.arch,
            chip.cube_cores,
            chip.vector_cores,
            chip.memory.l2_bytes,
            conditions_of(request_.timing),
            request_.measure,
            chip.clock_mhz} {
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
    if (parameter.type.kind != TypeKind::Pointer) continue;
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

/// Also sizes the buffers of a .pto kernel, which are as large as its views. Its stale bytes depend on where
/// its tiles lie, so each variant has outputs of its own.
std::vector<Finding> PlanBuilder::expect_outputs(const TaskGraph& graph,
                                                 const std::vector<std::optional<int>>& places,
                                                 PlanVariant& variant) {
  const std::string& path = graph.tasks[0].path;
  if (const auto known = expected_by_graph_.find(path); known != expected_by_graph_.end()) {
    variant.expected = known->second;
    return {};
  }
  RunRequest request{.arguments = card_arguments_, .check = false, .limits = request_.limits};
  for (int i = 0; i < std::ssize(graph.parameters); ++i)
    if (may_be_output(graph.parameters[i])) request.outputs.push_back(i);
  auto [result, stale] = request_.check ? evaluate_with_stale_bytes(graph, chip_, request)
                                        : StaleOutputs{Evaluator().run_graph(graph, chip_, request)};
  if (!result.findings.empty()) return result.findings;
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    const int parameter = request.outputs[i], buffer = places[parameter].value();
    std::string& bytes = result.outputs[i].bytes;
    plan_.buffers[buffer].bytes = std::max(plan_.buffers[buffer].bytes, std::ssize(bytes));
    if (request_.check && fifo_bytes(graph, parameter) == 0)
      variant.expected[buffer] = {share(std::move(bytes)),
                                  stale[i].empty() ? nullptr : share(std::move(stale[i]))};
  }
  if (!is_bare_kernel(graph)) expected_by_graph_[path] = variant.expected;
  return {};
}

RunResult PlanBuilder::add(const TaskGraph& graph, bool vendor_auto, std::string_view choices) {
  PlanVariant variant;
  for (const Task& task : graph.tasks)
    variant.launches.push_back(plan_launch(task, chip_, vendor_auto, choices));
  const Kernel& first = graph.tasks[0].compiled.kernel;
  variant.needs_restoring =
      is_bare_kernel(graph) && depends_on_computed_data(first, written_parameters(first));
  RunResult result = Simulator().run_graph(graph, chip_, request_);
  if (!result.findings.empty()) return result;

  // The run above has refused a time or a saved value that rests on a guess.
  card_arguments_ = with_telling_inputs(graph.parameters, request_);
  const Arguments arguments = with_constants(graph, card_arguments_);
  const std::vector<std::optional<int>> places = place_buffers(graph, arguments);
  if (std::vector<Finding> findings = expect_outputs(graph, places, variant); !findings.empty())
    return {.checked = result.checked, .findings = std::move(findings)};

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
    if (variant.launches[t].code.user && launcher_bytes(task) > 0) {
      variant.launches[t].words.push_back({static_cast<int>(plan_.buffers.size())});
      plan_.buffers.push_back({"the arguments of kernel_entry", Element::U8, launcher_bytes(task)});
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
    if (parameter >= std::ssize(card_arguments_)) continue;
    if (std::string bytes = initial_contents(buffer, card_arguments_[parameter]); !bytes.empty())
      buffer.initial = share(std::move(bytes));
  }
  return std::move(plan_);
}

}  // namespace ptolab
