#include "hw/workload/seeded_indices.h"

#include <fmt/format.h>

#include <algorithm>

#include "hw/device/graph_arguments.h"
#include "hw/simulated/simulator.h"

namespace ptolab {
namespace {

/// Returns whether there was anything to narrow.
bool narrow_integers(const std::vector<GraphParameter>& parameters, Arguments& arguments) {
  bool narrowed = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    Argument& argument = arguments[i];
    if (!argument.seeded || is_float(parameters[i].type.element) || argument.fill.high <= 0) continue;
    argument.fill = {0, argument.fill.high / 2, argument.fill.seed};
    narrowed = true;
  }
  return narrowed;
}

/// The made-up inputs that have a part in the graph's addresses.
std::vector<std::string> steering_inputs(const TaskGraph& graph, const Chip& chip, RunRequest request) {
  request.arguments = with_constants(graph, std::move(request.arguments));
  for (size_t i = 0; i < request.arguments.size(); ++i)
    if (graph.parameters[i].role == ParameterRole::Input) request.arguments[i].seeded = false;
  std::vector<std::string> names;
  for (const int input : Evaluator().run_tasks(graph, chip, request).guessed)
    names.push_back(fmt::format("'{}'", graph.parameters[input].name));
  return names;
}

}  // namespace

Arguments with_indices_in_bounds(const TaskGraph& graph, const Chip& chip, const Arguments& arguments,
                                 const Limits& limits) {
  RunRequest request{.arguments = arguments, .check = false, .limits = limits};
  std::vector<Finding> findings;
  do {
    RunRequest light = request;
    light.arguments = without_idle_weights(graph, request);
    findings = Evaluator().run_graph(graph, chip, std::move(light)).findings;
    if (findings.empty() || findings[0].kind != FaultKind::Bounds) return std::move(request.arguments);
  } while (narrow_integers(graph.parameters, request.arguments));
  const std::vector<std::string> names = steering_inputs(graph, chip, request);
  // Then the fault is that of the graph or of what was given, and the run reports it.
  if (names.empty()) return arguments;
  bool has_made_up_sizes = false;
  for (size_t i = 0; i < arguments.size(); ++i)
    has_made_up_sizes =
        has_made_up_sizes || (graph.parameters[i].role == ParameterRole::Dimension && !arguments[i].given);
  fail("--seed found no contents of {} that keep the graph within bounds; give them with --arg{}: {}",
       fmt::join(names, ", "), has_made_up_sizes ? ", or give sizes that go together with --dim" : "",
       findings[0].message);
}

}  // namespace ptolab
