#pragma once

#include <cmath>
#include <unordered_map>

#include "sim/aicpu/run.h"
#include "sim/profiler/collectors.h"
#include "sim/profiler/simulated_host.h"

namespace ptolab {

inline uint64_t counter_ticks(double us, double mhz) { return std::llround(std::min(us * mhz, 0x1p62)); }

/// The counters are the busy cycles of V, M, S, MTE1, MTE2, MTE3 and FIX; zeros for a fixed duration.
PmuRecord pmu_record_of(const GraphRun& run, int dispatch);

/// The device profiler inside the model: the collectors that `run.profiler` names, each with a simulated
/// host. Every call advances the calling thread's `now` by what its records cost.
class GraphProfiler {
 public:
  GraphProfiler(const Chip& chip, GraphRun& run, const TaskLinks& links);

  void scope(double& now, const ScopeRecord& record);
  void submitted(double& now, int task);
  /// A task's inputs before its dispatch, or its outputs after its completion.
  void dump_tensors(int thread, double& now, int task, bool completed);
  void finished(int thread, double& now, int dispatch);
  void phase_ended(int thread, double& now, size_t phase);
  /// Flushes, and leaves the counts in the run.
  void finish();

 private:
  template <class Kind>
  struct Simulated {
    Simulated(const ProfilerSetup& setup, const ProfilerParameters& costs)
        : collector(setup), clock(collector.host, costs) {}

    Kind collector;
    SimulatedHost clock;
  };

  uint64_t ticks(double us) const { return counter_ticks(us, chip_.aicpu.counter_mhz); }

  const Chip& chip_;
  GraphRun& run_;
  const TaskLinks& links_;
  std::optional<Simulated<ScopeCollector>> scopes_;
  std::optional<Simulated<DependenceCollector>> dependences_;
  std::optional<Simulated<TensorCollector>> tensors_;
  std::optional<Simulated<PmuCollector>> pmu_;
  std::optional<Simulated<SwimlaneCollector>> swimlane_;

  // What lets the host tell which task or dispatch a record is of.
  std::unordered_map<uint64_t, int> task_by_id_;
  std::vector<std::vector<int>> dispatches_by_core_;
};

}  // namespace ptolab
