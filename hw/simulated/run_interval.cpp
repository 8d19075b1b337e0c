#include "hw/simulated/run_interval.h"

#include <numeric>

#include "sim/aicpu/analysis.h"
#include "sim/timing/interval.h"

namespace ptolab {
namespace {

double assumed_us(const TaskGraph& graph, const RunResult& result, const Timing& timing) {
  const std::set<std::string_view> names = ops_of_assumed_cost(graph);
  if (names.empty()) return 0;
  // The critical path of several tasks names no ops, so all the vector unit's time is in doubt.
  if (result.graph_run || !result.stream.empty())
    return timing.microseconds(timing.cores[CoreKind::Vector].pipes[Pipe::V].busy);
  double cycles = 0;
  for (const CriticalStep& step : timing.critical_path) cycles += names.contains(step.name) ? step.cycles : 0;
  return timing.microseconds(cycles);
}

}  // namespace

std::set<std::string_view> ops_of_assumed_cost(const TaskGraph& graph) {
  std::set<std::string_view> names;
  for (const Task& task : graph.tasks)
    for (const Program& program : task.compiled.kernel.programs)
      walk(program.function.body, [&](const Op& op) {
        if (op.info->cost_is_assumed) names.insert(op.info->name);
      });
  return names;
}

std::optional<std::array<double, 2>> interval_of(const TaskGraph& graph, const Chip& chip,
                                                 const RunResult& result, double bound_us) {
  if (!result.timing || !result.timing->scheduled) return std::nullopt;
  UncertainParts parts{.assumed_us = assumed_us(graph, result, *result.timing)};
  if (result.graph_run) {
    const auto overheads = analyse(*result.graph_run).overhead_us;
    parts.scheduling_us = std::accumulate(overheads.begin(), overheads.end(), 0.0);
  }
  const auto [low, high] = interval_us(chip, *result.timing, parts);
  return std::array{std::max(low, std::min(bound_us, result.timing->time_us)), high};
}

}  // namespace ptolab
