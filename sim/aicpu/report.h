// Reports on a graph's run, for people and for programs.
#pragma once

#include "sim/aicpu/analysis.h"

namespace ptolab {

/// As in "426 tasks, 3 scheduler threads, policy fifo, profiling swimlane".
std::string describe_setup(const GraphRun& run);

/// The critical path, the cores' idle time by cause, the AICPU's load, and what profiling cost.
std::string explain(const GraphRun& run, const GraphAnalysis& analysis);
/// A row for each kernel. `more` gives the rest of the heading (for -1) and of each row.
std::string kernel_table(const GraphRun& run, const GraphAnalysis& analysis,
                         const std::function<std::string(int kernel)>& more = {});

/// Adds the same, with `kernels` in the order of GraphRun::kernels.
void add_to_json(const GraphRun& run, const GraphAnalysis& analysis, nlohmann::ordered_json& object);
void add_to_json(const DispatchFigures& figures, nlohmann::ordered_json& object);
/// Adds `timeline`, from which a swimlane can be drawn:
///   {"cores":  [{"core", "kind", "task", "kernel", "block", "dispatch_us", "start_us", "end_us",
///   "seen_us"}],
///    "phases": [{"thread", "kind", "start_us", "end_us", "items"}]}
void add_timeline_to_json(const GraphRun& run, nlohmann::ordered_json& object);

}  // namespace ptolab
