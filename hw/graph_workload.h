#pragma once

#include "hw/workload.h"

namespace ptolab {

/// Runs the stages up to `memory` at once, and the last two for each build. `path` ends in .onnx or .onnxtxt.
std::unique_ptr<Workload> load_graph_workload(const std::string& path, const WorkloadOptions& options);

}  // namespace ptolab
