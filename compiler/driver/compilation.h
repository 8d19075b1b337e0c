// The compiler's driver: what it is asked, and what it gives.
#pragma once

#include <functional>

#include "compiler/driver/kernel_source.h"
#include "compiler/passes/task_graph.h"
#include "compiler/stages/knob.h"
#include "compiler/stages/record.h"
#include "models/conditions.h"

namespace ptolab {

struct LoweredGraph;

struct WorkloadOptions {
  SourceOptions source;
  DimensionValues dimensions;  ///< Symbolic dimensions to fix at compile time. The others stay arguments.
  std::string cache_folder;    ///< Where stages' outputs are kept between processes; empty for nowhere.
  double work_factor = 1;      ///< Multiplies every pass's bound on its work.
  DimensionValues expected;    ///< Sizes to choose schedules for, where no arguments give them.
  std::function<void(const std::string&)> warn;  ///< Is told of trouble that changes no result.
  LaunchMode launch =
      LaunchMode::Single;                 ///< How the kernels that schedules are chosen for will be launched.
  std::vector<std::string> inner_values;  ///< Of an ONNX graph: they follow its outputs, as further ones.
  std::optional<Element> dtype;           ///< Of an ONNX graph: f16 or bf16, in the place of its f32.
  /// Of an ONNX graph: for an output, the input whose buffer it shares. Both names may hold a `*`.
  std::map<std::string, std::string> in_place;
};

struct BuildOptions {
  CompileOptions compile;
  KnobSettings settings;  ///< Knobs left open take the table's value, or else the lowest estimate's.
  /// What a tuning table has, by KernelKnobs::key: knobs without prefix, and `sync`, `memory` and `buffers`.
  std::map<std::string, KnobSettings> tuned;
  std::string table_hash;     ///< Of the table that `tuned` came from.
  bool greedy = false;        ///< Fill the open knobs with the vendor's fill-UB solver instead.
  std::optional<int> blocks;  ///< The launch size of a .pto kernel; for a graph, the knob `cores`.
  /// Build this fused kernel's tasks alone, to time it. What earlier kernels would write is then zeros.
  std::optional<int> only_kernel;
  std::optional<Stage> dump;  ///< The stage whose output is wanted as text.
};

/// One way to compile a kernel that `--auto` has tried.
struct JudgedPlan {
  Choices choices;
  bool as_written = false;
  bool taken = false;
  std::optional<double> time_us;  ///< Simulated, with the launch.
  std::string rejected_because;
};

struct Build {
  TaskGraph graph;
  KnobSettings settings;  ///< Every knob's value, with prefixes. Building with these gives the same graph.
  std::string hash;       ///< Of the last stage's record, so of everything that went into the build.
  std::vector<StageRecord> records;
  std::string dump;
  int tasks_compiled = 0;  ///< How many tasks went through the target stage, and did not come from a cache.
  /// Of an ONNX graph: its fused kernels, and the one that each task belongs to.
  std::shared_ptr<const LoweredGraph> lowered;
  std::vector<int> kernel_of_task;
  std::vector<JudgedPlan> plans;  ///< Empty unless `--auto` had a choice,
  std::string judged_on;          ///< and the run that it made it by, in words.
};

/// One source, for one chip and one set of sizes, ready to be built in many ways. The source must outlive it.
/// Not thread-safe. Worker processes may fork it.
class Compilation {
 public:
  virtual ~Compilation() = default;

  /// One entry for each fused kernel; none for what is tiled already.
  virtual std::vector<KernelKnobs> knobs() const { return {}; }
  /// The schedule estimate for one kernel, in about a microsecond of ours. `settings` has a value for
  /// each of its knobs, without prefix. Nothing if that schedule does not fit or repeats another one.
  virtual std::optional<double> estimate_us(int /*kernel*/, const KnobSettings& /*settings*/) { return {}; }
  /// Throws InputError, located, for an unknown knob, an illegal value, or tiles that do not fit.
  virtual Build build(const BuildOptions& options) = 0;
};

}  // namespace ptolab
