#pragma once

#include "hw/workload.h"

namespace ptolab {

/// Whether the name ends in .onnx or .onnxtxt, in any letter case.
bool is_graph_file(const std::string& path);

/// Runs the stages up to `memory` at once, and the last two for each build.
std::unique_ptr<Workload> load_graph_workload(const std::string& path, const WorkloadOptions& options);

}  // namespace ptolab
