// No result may rest on an argument that was neither given nor seeded. Each refusal is an InputError that
// names the arguments and --seed.
#pragma once

#include "hw/device/device.h"
#include "sim/interpreter/run_state.h"

namespace ptolab {

std::set<int> guesses_among(Taint taint, const Arguments& arguments);

/// The guessed arguments on which a run's time depends. Indices that only move accesses are none of them,
/// unless their zeros make two accesses meet, which would pass for reuse of the caches.
std::set<int> guesses_in_time(const RunRecord& record, const Kernel& kernel, const Arguments& arguments);

/// Follows guessed parameters through a graph's tasks, which name them by their own places.
class GuessTrail {
 public:
  GuessTrail(const TaskGraph& graph, const Arguments& arguments);

  void follow(const Task& task, const RunResult& result);
  /// Whether the parameter now holds something that was computed from a guess.
  bool is_guessed(int parameter) const { return !origins_[parameter].empty(); }
  /// Fills in the result's guesses, by their places in the graph.
  void conclude(const std::vector<int>& outputs, RunResult& result) const;

 private:
  std::set<int> origins_of(const Task& task, const std::set<int>& places) const;

  const TaskGraph& graph_;
  std::vector<std::set<int>> origins_;
  std::vector<bool> consumed_;  ///< Whether a workspace has been read since it was written.
  std::set<int> steering_;
};

/// Passes over those that only an unused input has.
void refuse_guessed_dimensions(const TaskGraph& graph, const Arguments& arguments);
void refuse_guesses(const std::vector<GraphParameter>& parameters, const RunResult& result);
[[noreturn]] void refuse_idle_run(const std::vector<GraphParameter>& parameters, const Arguments& arguments);

}  // namespace ptolab
