// Loads that pass by L2. On A2/A3 all of GM appears a second time, uncached, at an offset that the runtime
// gives.
#pragma once

#include "compiler/passes/task_graph.h"

namespace ptolab {

/// Whether its C++ takes the parameter `cache_offset`.
bool needs_cache_offset(const Function& function);
bool needs_cache_offset(const Kernel& kernel);

/// Throws InputError at a transfer that passes by L2, unless it is a load on A2/A3 of a tensor that no task
/// writes. What was written through the cache may not have reached memory.
void require_safe_bypass(const TaskGraph& graph, const Chip& chip);

}  // namespace ptolab
