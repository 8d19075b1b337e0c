#pragma once

#include "hw/workload/workload.h"

namespace ptolab {

/// Reads the graph at once. Whether it compiles may depend on its arguments, so later calls tell.
std::unique_ptr<Workload> load_graph_workload(const Input& file, const WorkloadOptions& options);

}  // namespace ptolab
