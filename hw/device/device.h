// Something that runs compiled kernels. A tuner sees nothing else.
#pragma once

#include <map>

#include "compiler/passes/task_graph.h"
#include "hw/device/measuring.h"
#include "sim/arguments.h"
#include "sim/finding.h"
#include "sim/timing/simulate.h"

namespace ptolab {

struct AicpuOptions;
struct GraphRun;

struct RunRequest {
  Arguments arguments;
  int blocks = 1;
  bool check = true;
  std::vector<int> outputs;  ///< The parameters whose final contents are wanted.
  TimingOptions timing;
  Limits limits;
  MeasureOptions measure;                     ///< For a card.
  std::shared_ptr<const AicpuOptions> aicpu;  ///< For a simulated graph; null for the defaults.
  /// What simulated on-chip memory holds before the kernel writes it. On a card that can be anything.
  uint8_t stale_byte = 0;
};

inline RunConditions conditions_of(const TimingOptions& timing) { return {timing.launch, timing.l2}; }

/// What another compiler got of a kernel that was read from C++.
struct BuiltCode {
  bool is_source = false;  ///< The user's own files, or else the C++ that we emit,
  std::string because;     ///< for this reason.
};

struct RunResult {
  TimeSource source = TimeSource::Simulated;
  bool checked = false;
  /// What is wrong with the kernel. If there is anything, there is no time and no output.
  std::vector<Finding> findings;
  /// What only unlucky timing turns into a fault, and misused flags that were noticed with the checker off.
  std::vector<Finding> warnings;
  /// The parameters that were guessed but decided what ran. If there are any, nothing else here counts.
  std::set<int> guessed;
  /// For each parameter that was an output: the guessed ones that its contents were computed from.
  std::map<int, std::set<int>> guessed_in_output;
  std::optional<Timing> timing;
  std::vector<Tensor> outputs;
  int64_t instructions = 0;   ///< Tile ops executed on all cores.
  int tile_ops = 0;           ///< In the kernel's text,
  int tile_ops_executed = 0;  ///< and how many of those touched data.
  bool could_work = false;    ///< Whether the kernel has a tile op or a store,
  bool worked = false;        ///< and whether it executed one.
  bool read_global = false;
  bool wrote_global = false;
  int faulty_task = 0;             ///< Of a graph: the task to whose text the findings' lines refer.
  std::optional<CardReport> card;  ///< If the time was taken on a card.
  std::shared_ptr<const GraphRun> graph_run;  ///< If a graph ran on the AICPU model.
  std::optional<BuiltCode> built;
  /// When each task began and ended, in us, if a graph's tasks were launched one after another.
  std::vector<std::pair<double, double>> task_spans;
  std::vector<Timing> stream;  ///< By task, if several ran in a simulated stream.

  bool is_void() const { return !findings.empty() || !guessed.empty(); }
};

class Device {
 public:
  virtual ~Device() = default;
  virtual RunResult run(const Compiled& compiled, const Chip& chip, const RunRequest& request) = 0;

  /// The request's arguments and outputs are the graph's parameters; constants and workspace may be left off
  /// its end, and its `blocks` has no effect. Outputs have their stated shapes, and booleans the element i1.
  /// Throws InputError if the time or an output would rest on a guessed argument. A run that did no work has
  /// no time, which is an InputError too unless outputs were asked for.
  RunResult run_graph(const TaskGraph& graph, const Chip& chip, RunRequest request);

 protected:
  /// For a graph that is more than one launch, with an argument for every parameter. Outputs may be flat.
  /// By default the tasks run one after another, and their times are added.
  virtual RunResult run_tasks(const TaskGraph& graph, const Chip& chip, const RunRequest& request);
};

}  // namespace ptolab
