// The files that the AICPU runtime's profiler leaves: deps.json, a name map, swimlane records and pmu.csv.
#pragma once

#include "sim/aicpu/run.h"

namespace ptolab {

struct CapturedGraph {
  RuntimeGraph graph;          ///< A task whose blocks the file does not give has 0.
  int64_t dangling_edges = 0;  ///< Left out, since they name a task that the file lacks.
  std::string runtime;         ///< Empty if the file does not name it.
};

/// Reads deps.json, and the name maps beside it. Tasks come in the file's order, but after their producers.
CapturedGraph read_deps(const std::string& path, const Limits& limits);

/// A file may hold several runs of a graph. This is the first of those that fit the graph best.
struct CapturedSwimlane {
  /// By start. `task` is -1 for one that the graph lacks; `sent` and `seen` are kNever without AICPU times.
  std::vector<CoreDispatch> dispatches;
  double counter_mhz = 0;
  std::vector<CoreKind> core_kinds;  ///< Empty if the file does not say.
  std::optional<int> threads;
  std::optional<RuntimeVersion> version;  ///< Known if there are scheduler phases.
  bool simulated = false;                 ///< The file says that a simulation wrote it.
  std::string runtime;                    ///< Empty if the file does not name it.
  std::vector<double> runs_us;            ///< The time of each of the file's runs, earliest first,
  size_t run = 0;                         ///< and which of them this is.
};

/// `path` may also be the folder that holds the records, under their old name or their new one.
CapturedSwimlane read_swimlane(const std::string& path, const RuntimeGraph& graph, const Limits& limits);

/// Throws InputError if a capture written there would replace or hide a file that no simulation wrote.
void require_capture_folder(const std::string& folder);

/// Writes all four files, without the records that the simulated profiler dropped.
void write_capture(const GraphRun& run, const Chip& chip, const std::string& folder);

/// `path` itself, or if that is a folder the first of `names` in it or in its dfx_outputs.
std::string find_capture_file(const std::string& path, std::span<const std::string_view> names);

}  // namespace ptolab
