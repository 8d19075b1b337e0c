#include "hw/simulated/run_interval.h"

#include <numeric>

#include "sim/timing/interval.h"

namespace ptolab {
namespace {

double assumed_us(const std::set<std::string_view>& names, const RunResult& result, const Timing& timing) {
  if (names.empty()) return 0;
  // The critical path of several tasks names no ops, so all the vector unit's time is in doubt.
  if (result.graph_run || !result.stream.empty())
    return timing.microseconds(timing.cores[CoreKind::Vector].pipes[Pipe::V].busy);
  double cycles = 0;
  for (const CriticalStep& step : timing.critical_path) cycles += names.contains(step.name) ? step.cycles : 0;
  return timing.microseconds(cycles);
}

}  // namespace

RunFacts::RunFacts(const TaskGraph& graph, const RunResult& result) {
  for (const Task& task : graph.tasks)
    for (const Program& program : task.compiled.kernel.programs)
      walk(program.function.body, [&](const Op& op) {
        if (op.info->cost_is_assumed) ops_of_assumed_cost.insert(op.info->name);
      });
  if (result.timing && result.graph_run) analysis = analyse(*result.graph_run);
}

std::optional<std::array<double, 2>> interval_of(const RunFacts& facts, const Chip& chip,
                                                 const RunResult& result, double bound_us) {
  if (!result.timing || !result.timing->scheduled) return std::nullopt;
  UncertainParts parts{.assumed_us = assumed_us(facts.ops_of_assumed_cost, result, *result.timing)};
  if (facts.analysis) {
    const auto& overheads = facts.analysis->overhead_us;
    parts.scheduling_us = std::accumulate(overheads.begin(), overheads.end(), 0.0);
  }
  const auto [low, high] = interval_us(chip, *result.timing, parts);
  return std::array{std::max(low, std::min(bound_us, result.timing->time_us)), high};
}

}  // namespace ptolab
