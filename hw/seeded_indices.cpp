#include "hw/seeded_indices.h"

#include <algorithm>

#include "hw/simulator.h"

namespace ptolab {
namespace {

bool can_narrow(const GraphParameter& parameter, const Argument& argument) {
  return argument.seeded && !is_float(parameter.type.element) && !parameter.is_boolean &&
         argument.fill.high > 0;
}

}  // namespace

bool has_seeded_integers(const std::vector<GraphParameter>& parameters, const Arguments& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i)
    if (can_narrow(parameters[i], arguments[i])) return true;
  return false;
}

Arguments with_indices_in_bounds(const TaskGraph& graph, const Chip& chip, const Arguments& arguments,
                                 const Limits& limits) {
  RunRequest request{.arguments = arguments, .check = false, .limits = limits};
  while (std::ranges::count(Evaluator().run_graph(graph, chip, request).findings, FaultKind::Bounds,
                            &Finding::kind) > 0) {
    if (!has_seeded_integers(graph.parameters, request.arguments)) return arguments;
    for (size_t i = 0; i < arguments.size(); ++i)
      if (Argument& argument = request.arguments[i]; can_narrow(graph.parameters[i], argument))
        argument.fill = {0, argument.fill.high / 2, argument.fill.seed};
  }
  return std::move(request.arguments);
}

}  // namespace ptolab
