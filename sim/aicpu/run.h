// Runs a task graph on the model of the AICPU runtime. Times are microseconds from the orchestrator's start.
#pragma once

#include "sim/aicpu/graph.h"
#include "sim/aicpu/options.h"
#include "sim/arguments.h"
#include "sim/finding.h"
#include "sim/profiler/host.h"
#include "sim/timing/simulate.h"
#include "sim/timing/systemc_process.h"

namespace ptolab {

class Executable;
struct RunRecord;

/// Times lose their precision beyond this, which is eleven days.
inline constexpr double kLongestRunUs = 1e12;

/// How a task runs on the core model.
struct TaskKernel {
  /// Where a pointer points. Equal numbers, from 0, are one buffer; -1 is one that no other task has.
  struct Place {
    int buffer = -1;
    int64_t offset = 0;
  };

  const Executable* executable = nullptr;  ///< Null for a task with fixed durations.
  Arguments arguments;
  std::vector<Place> places;  ///< One for each parameter.
  bool ideal = false;
  /// An access whose address follows from a made-up argument goes to memory that nothing else touches, so
  /// that equal made-up values bring no L2 hits and no races.
  bool isolates_guesses = false;
  RunRecord* record = nullptr;  ///< If given, receives what the task did.
  std::string_view path, text;  ///< For messages.
};

struct GraphRequest {
  AicpuOptions aicpu;
  TimingOptions timing;
  bool check = true;         ///< Look for missing dependences.
  bool trace_pipes = false;  ///< The trace also shows every instruction.
  Limits limits;
};

/// One kernel on one core.
struct CoreDispatch {
  int task = 0;
  int block = 0;
  int core = 0;         ///< Cube cores come first.
  int slot = 0;         ///< Which of the task's three kernels.
  uint32_t number = 0;  ///< The register number, which counts a core's dispatches from 1.
  int previous = -1;    ///< The dispatch before it on its core.
  bool early = false;   ///< It was staged before its task was ready, and waits for a doorbell.
  double sent = kNever, received = kNever, start = kNever, end = kNever;
  double seen = kNever;  ///< When its scheduler learnt of its end.
  double rung = kNever;  ///< When the doorbell of an early one was written.
};

struct TaskTimes {
  double submit_start = kNever, submit_end = kNever;
  double unblocked = 0;  ///< When its last producer was complete.
  double ready = kNever, completed = kNever;
  int released_by = -1;    ///< The producer that made it ready, or -1 if its submission did.
  int last_dispatch = -1;  ///< The one that was seen last.
};

enum class PhaseKind : uint8_t { Complete, Dispatch, Release, Wire, Dummy, EarlyDispatch };
inline constexpr EnumNames<PhaseKind, 6> kPhaseKindNames{
    {{"complete", "dispatch", "release", "wire", "dummy", "early_dispatch"}}};

struct SchedulerPhase {
  PhaseKind kind = PhaseKind::Complete;
  int thread = 0;
  int items = 0;
  int pops = 0;
  uint32_t loop = 0;
  double start = 0, end = 0;
};

/// What the orchestrator can run out of.
enum class RingResource : uint8_t { Slots, Heap, Links };
inline constexpr EnumNames<RingResource, 3> kRingResourceNames{{{"task slots", "heap", "dependence pool"}}};

struct RingStall {
  RingResource resource = RingResource::Slots;
  double start = 0, end = 0;
};

struct CollectorUsage {
  CollectorKind kind = CollectorKind::Scopes;
  RecordCounts records;
  double spent_us = 0;  ///< By the AICPU's threads together, waits included.
  double waited_us = 0;
};

/// Which records reached the host. A list is empty if its collector was off.
struct CollectedRecords {
  std::vector<bool> dependences, submits;           ///< By task.
  std::vector<bool> aicpu_tasks, core_tasks, pmus;  ///< By dispatch.
  std::vector<bool> phases;
};

/// A finding whose line is in that task's text.
struct TaskFinding {
  int task = 0;
  Finding finding;
};

struct GraphRun {
  RuntimeGraph graph;
  KernelGroups kernels;
  std::string policy;
  int threads = 0;
  RuntimeVersion version = RuntimeVersion::August;
  ProfilerOptions profiler;
  int cube_cores = 0;
  std::vector<int> thread_of_core;

  std::vector<TaskFinding> findings;
  bool deadlocked = false;  ///< One of the findings says why. The rest of this is then incomplete.

  double first_start = 0, last_end = 0;
  double launch_us = 0;  ///< The part of the time that lies before `first_start`.
  std::vector<TaskTimes> tasks;
  std::vector<CoreDispatch> dispatches;  ///< A core's are in order.
  /// By dispatch, if any task ran on the core model.
  std::vector<PerPipe<float>> busy_cycles;
  std::vector<SchedulerPhase> phases;
  std::vector<RingStall> stalls;
  std::vector<CollectorUsage> collectors;
  CollectedRecords collected;
  /// The time, and the use of pipes and memory by the tasks that ran on the core model.
  Timing timing;

  CoreKind kind_of(int core) const { return core < cube_cores ? CoreKind::Cube : CoreKind::Vector; }
};

/// `kernels` is empty, or has an entry for each task. Every task with a kernel id needs an executable or
/// durations. The graph's edges must be complete: see add_overlap_edges.
GraphRun run_on_aicpu(const Chip& chip, RuntimeGraph graph, std::span<const TaskKernel> kernels,
                      const GraphRequest& request);

}  // namespace ptolab
