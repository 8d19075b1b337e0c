// Runs a captured task graph on the AICPU model.
#pragma once

#include "compiler/driver/kernel_source.h"
#include "compiler/passes/compile.h"
#include "sim/aicpu/report.h"

namespace ptolab {

struct FolderKernel;

struct ReplayOptions {
  std::string deps;               ///< The path of deps.json. The name map is looked for beside it.
  std::string measured;           ///< Swimlane records, or empty.
  std::string kernels;            ///< A folder of .pto files, or empty.
  std::string arguments;          ///< The side file with scalars and tensor contents, or empty.
  std::optional<double> task_us;  ///< For tasks that get a duration from nowhere else.
  bool long_scopes = false;       ///< Keep each scope open as long as the tasks' rings allow.
  bool check = true;              ///< Check the simulated kernels, and the edges between their tasks.
  SourceOptions source;           ///< Without a chip, the shipped one that matches the capture.
  CompileOptions compile;
  TimingOptions timing;
  AicpuOptions aicpu;
  /// If it gives a kernel, that runs in place of the folder's.
  std::function<const Compiled*(const KernelSource&)> replacement;
  /// Is told of each task that is simulated.
  std::function<void(const RuntimeGraph&, int task, const FolderKernel&, const Arguments&)> on_task;
};

/// Where a task's duration came from.
enum class DurationSource : uint8_t { Simulated, Measured, Given };
inline constexpr EnumNames<DurationSource, 3> kDurationSourceNames{{{"simulated", "measured", "given"}}};

struct ReplayedKernel {
  std::string note;                   ///< Why it was not simulated, or what its simulation lacks.
  std::optional<double> measured_us;  ///< The mean over its runs on a core.
  std::string path, text;             ///< Of its file, if it was simulated.
};

struct Replay {
  std::string chip;
  GraphRun run;
  std::optional<GraphAnalysis> analysis;  ///< Empty if there are findings.
  std::vector<ReplayedKernel> kernels;    ///< As `run.kernels`.
  std::vector<DurationSource> sources;    ///< By task.
  std::optional<DispatchFigures> measured;
  std::vector<double> measured_runs_us;  ///< Of every run that the records hold.
  bool measured_is_synthetic = false;    ///< The records say that a simulation wrote them.
  std::vector<std::string> notes;        ///< What was left out or is not modelled.
};

/// Faulty kernels, a deadlock and missing dependences are findings in the result, which then has no time.
/// Bad files, a task whose time nothing gives, and simulated kernels that are all idle throw InputError.
Replay replay(const ReplayOptions& options);

std::string explain(const Replay& replay);
/// What `ptolab replay --json` prints. For `timeline`, see add_timeline_to_json.
void add_to_json(const Replay& replay, nlohmann::ordered_json& object, bool timeline = false);

}  // namespace ptolab
