#include "compiler/passes/schedule/stage_time.h"

#include "support/work_bound.h"

namespace ptolab {
namespace {

/// Enough for the filling and the draining to count little.
constexpr int64_t kMostTripsPlayed = 16;

}  // namespace

StageTimer::StageTimer(const Iteration& iteration, const ProgramFacts& facts, const Chip& chip)
    : trips_(static_cast<int>(std::min(iteration.trips.high, kMostTripsPlayed))) {
  const Timeline& timeline = facts.timeline();
  const VectorCalls calls(facts.program.function, chip.arch);
  std::map<int, int> step_of;
  for (const auto& [node, part] : iteration.part_of) {
    step_of[node] = static_cast<int>(steps_.size());
    steps_.push_back({part, timeline.nodes[node].pipe,
                      time_of_node(timeline, timeline.nodes[node], iteration.scope, calls, chip)});
  }
  for (const auto& [from, to, kind, distance] : iteration.edges)
    if (kind != DependenceKind::Order) steps_[step_of[to]].needs.emplace_back(step_of[from], distance);
}

double StageTimer::cycles(const Stages& stages, int lead) const {
  std::vector done(trips_, std::vector<double>(steps_.size()));
  PerPipe<double> free{};
  const int count = count_of(stages);
  for (int turn = 0; turn < (trips_ + (count - 1) * lead) * count; ++turn) {
    const int stage = turn % count, trip = turn / count - stage * lead;
    for (size_t index = 0; trip >= 0 && trip < trips_ && index < steps_.size(); ++index) {
      const Step& step = steps_[index];
      if (stages[step.part] != stage) continue;
      spend_work(std::ssize(step.needs));
      // Nothing is issued while S waits or works.
      double start = std::max(free[step.pipe], free[Pipe::S]);
      for (const auto& [other, distance] : step.needs)
        if (trip >= distance) start = std::max(start, done[trip - distance][other]);
      free[step.pipe] = start + step.time.busy;
      done[trip][index] = free[step.pipe] + step.time.latency;
    }
  }
  return *std::ranges::max_element(free);
}

}  // namespace ptolab
