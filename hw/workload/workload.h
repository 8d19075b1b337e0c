// What every command starts from: a .pto kernel or an ONNX graph, ready to be compiled in many ways.
#pragma once

#include <functional>

#include "compiler/driver/kernel_source.h"
#include "compiler/stages/knob.h"
#include "compiler/stages/record.h"
#include "hw/device/device.h"
#include "hw/workload/binding.h"

namespace ptolab {

struct WorkloadOptions {
  SourceOptions source;
  DimensionValues dimensions;  ///< Symbolic dimensions to fix at compile time. The others stay arguments.
  std::string cache_folder;    ///< Where stages' outputs are kept between processes; empty for nowhere.
  double work_factor = 1;      ///< Multiplies every pass's bound on its work.
  DimensionValues expected;    ///< Sizes to choose schedules for, where no arguments give them.
  std::function<void(const std::string&)> warn;  ///< Is told of trouble that changes no result.
};

struct BuildOptions {
  CompileOptions compile;
  KnobSettings settings;  ///< Knobs left open take the table's value, or else the analytic model's choice.
  /// What a tuning table has, by KernelKnobs::key: knobs without prefix, and `sync`, `memory` and `buffers`.
  std::map<std::string, KnobSettings> tuned;
  std::string table_hash;     ///< Of the table that `tuned` came from.
  bool greedy = false;        ///< Fill the open knobs with the vendor's fill-UB solver instead.
  std::optional<int> blocks;  ///< The launch size of a .pto kernel; for a graph, the knob `cores`.
  /// Build this fused kernel's tasks alone, to time it. What earlier kernels would write is then zeros.
  std::optional<int> only_kernel;
  std::optional<Stage> dump;  ///< The stage whose output is wanted as text.
};

struct Build {
  TaskGraph graph;
  KnobSettings settings;  ///< Every knob's value, with prefixes. Building with these gives the same graph.
  std::string hash;       ///< Of the last stage's record, so of everything that went into the build.
  std::vector<StageRecord> records;
  std::string dump;
  int tasks_compiled = 0;  ///< How many tasks went through the target stage, and did not come from a cache.
};

/// Not thread-safe. Worker processes may fork it.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual const std::string& path() const = 0;
  virtual const Chip& chip() const = 0;
  /// The kernel as written, if the file is .pto; else null.
  virtual const KernelSource* kernel_source() const = 0;
  /// What a user can name. For a graph: its inputs, outputs and symbols, then the inputs that have a default,
  /// as constants. complete() keeps their places, may settle the outputs' types and shapes, and makes them
  /// the leading parameters of every later build. An earlier build has no place for defaults and tied
  /// symbols.
  virtual const std::vector<GraphParameter>& parameters() const = 0;

  /// Checks `given` (one for each of parameters()) against the shapes, derives the dimensions from the
  /// tensors, and makes up the rest if there is a seed. Later builds are for these dimensions and
  /// for the tensors that replace defaults, so call this first.
  virtual Arguments complete(const RunRequest& given, std::optional<uint64_t> seed) = 0;

  /// One entry for each fused kernel; none for a .pto file.
  virtual std::vector<KernelKnobs> knobs() = 0;
  /// The analytic model's time for one kernel, in about a microsecond of ours. `settings` has a value for
  /// each of its knobs, without prefix. Nothing if that schedule does not fit or repeats another one.
  virtual std::optional<double> estimate_us(int kernel, const KnobSettings& settings) = 0;

  /// Throws InputError, located, for an unknown knob, an illegal value, tiles that do not fit, or a graph
  /// that needs a size that it was not given.
  virtual Build build(const BuildOptions& options) = 0;
};

/// By the file's ending: .onnx, .onnxtxt, or anything else as .pto.
std::unique_ptr<Workload> load_workload(const Input& file, const WorkloadOptions& options = {});
std::unique_ptr<Workload> make_workload(KernelSource source, const WorkloadOptions& options = {});

}  // namespace ptolab
