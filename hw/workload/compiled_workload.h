#pragma once

#include "hw/workload/workload.h"

namespace ptolab {

/// A graph that `compile` wrote as .pto. Its schedule is fixed, so only the target stage runs again.
std::unique_ptr<Workload> make_compiled_workload(ModuleSource source, const WorkloadOptions& options);

}  // namespace ptolab
