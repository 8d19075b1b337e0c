// What the orchestrator and the schedulers share.
#pragma once

#include <deque>
#include <ranges>

#include "models/chip/core_ratio.h"
#include "sim/aicpu/core_array.h"
#include "sim/aicpu/early_dispatch.h"
#include "sim/aicpu/profiling.h"
#include "sim/aicpu/thread.h"

namespace ptolab {

/// What a core's scheduler believes it to hold.
struct CoreSlots {
  int running = -1;
  int pending = -1;
  bool acknowledged = false;  ///< The running one has started, so a pending one may be sent.
  int latest = -1;

  bool has_room(bool behind_another) const {
    return running < 0 || (behind_another && acknowledged && pending < 0);
  }
};

struct TaskRing {
  std::deque<int> tasks;  ///< Those not yet reclaimed, oldest first.
  int64_t heap_bytes = 0;
  int64_t links = 0;
};

class AicpuRuntime {
 public:
  struct TaskState {
    int unfinished_producers = 0;
    int next_block = 0;
    int64_t unseen_dispatches = 0;
    /// Its scope, its own run and each consumer hold it. At 0 it is consumed.
    int holders = 2;
    int64_t heap_bytes = 0, links = 0;  ///< Of its ring's.
    std::vector<int> waiting;           ///< Consumers that were linked before it completed.
  };

  /// `result` has the graph and the settings, and receives the rest. `kernels` may be null.
  AicpuRuntime(const Chip& target, GraphRun& result, const TaskLinks& task_links, SchedulingPolicy& order,
               const CoreModel* kernels);

  void simulate();

  /// Links a submitted task to its unfinished producers, or makes it ready.
  void link(int task, double now);
  double link_us(int task) const { return costs.link_us * static_cast<double>(links.producers(task).size()); }
  void make_ready(int task, double now, int released_by);
  /// Shows a ready task to all schedulers.
  void share(int task, double now);
  void enqueue(int task, double now);
  /// Drops one hold, and reclaims what that frees.
  void release(int task, double now);
  void notify_schedulers(double now);
  bool completed(int task) const { return run.tasks[task].completed != kNever; }

  /// The cores that a block of a mixed task takes in a cluster, by kernel slot.
  auto cores_of_cluster(int cluster) const {
    const int vectors = vector_cores_per_cube(chip), first = run.cube_cores + vectors * cluster;
    return std::views::iota(0, 1 + vectors) |
           std::views::transform([=](int slot) { return slot == 0 ? cluster : first + slot - 1; });
  }

  const Chip& chip;
  const AicpuParameters& costs;
  GraphRun& run;
  const RuntimeGraph& graph;
  const TaskLinks& links;
  SchedulingPolicy& policy;

  std::vector<TaskState> states;
  std::array<TaskRing, kTaskRings> rings;
  int submitted = 0;
  std::optional<RingResource> lacking;  ///< While the orchestrator is stalled.
  std::deque<int> unwired;
  TaskQueues ready;
  EarlyDispatch early;
  std::vector<CoreSlots> slots;

  Simulation simulation;
  GraphProfiler profiler;
  CoreArray cores;
  std::unique_ptr<AicpuThread> orchestrator;
  std::vector<std::unique_ptr<AicpuThread>> schedulers;

 private:
  std::string describe_full_ring() const;
};

std::unique_ptr<AicpuThread> make_orchestrator(AicpuRuntime& runtime);
std::unique_ptr<AicpuThread> make_scheduler(AicpuRuntime& runtime, int thread);

/// How many blocks of that shape the chip holds at a time.
int places_for(const Chip& chip, TaskShape shape);

}  // namespace ptolab
