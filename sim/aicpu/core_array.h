#pragma once

#include "models/interfaces.h"
#include "sim/aicpu/graph_launch.h"

namespace ptolab {

class DependenceChecker;
class Listener;

/// What it takes to run tasks on the core model. The last two may be null.
struct CoreModel {
  std::span<const TaskKernel> kernels;
  Models& models;
  const Limits& limits;
  DependenceChecker* checker = nullptr;
  Listener* listener = nullptr;
};

/// The cores' side of the runtime: each picks up what is sent to it, and runs it for its fixed duration or on
/// the core model. A dispatch gets each of its times as soon as that is known, often ahead of simulated time.
class CoreArray {
 public:
  /// `on_signal` is told when a core's start or end will become visible to the AICPU.
  CoreArray(Simulation& simulation, const Chip& chip, GraphRun& run, const CoreModel* model,
            std::function<void(int core, double time_us)> on_signal);
  ~CoreArray();

  /// How busy the chip is: the share of cube cores or of vector cores in a kernel, whichever is larger.
  double load(double now_us) const;
  /// The register is written at `now_us`, under that load.
  void send(int dispatch, double now_us, double load);
  /// The same for the doorbell of an early dispatch.
  void ring(int dispatch, double now_us, double load);

  /// After the run.
  std::optional<TaskFinding> deadlock() const;
  Timing usage() const;
  /// Empty for a capture.
  const std::optional<GraphLaunch>& launch() const { return launch_; }

 private:
  class Kernels;
  struct CoreState {
    bool executing = false;
    int waiting = -1;
    int latest = -1;  ///< The last dispatch that it picked up.
    double free_us = 0;
    // A core is sent nothing more until the last dispatch has started, so these are of that one.
    double arrival_us = 0, doorbell_us = 0;
  };

  double travel_us(double load) const;
  void begin(int dispatch);
  void start(int dispatch);
  void end(int dispatch, double end_us);

  const Chip& chip_;
  GraphRun& run_;
  std::function<void(int, double)> on_signal_;
  double between_tasks_us_;
  std::vector<CoreState> cores_;
  std::optional<GraphLaunch> launch_;
  std::unique_ptr<Kernels> kernels_;
};

}  // namespace ptolab
