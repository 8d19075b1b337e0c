// Questions that decide how little a run can get away with.
#pragma once

#include "compiler/passes/task_graph.h"

namespace ptolab {

/// For each parameter, whether any store may write through it. The others cannot be raced on.
std::vector<bool> written_parameters(const Kernel& kernel);
std::vector<bool> written_parameters(const TaskGraph& graph);

/// For each parameter, whether the scalar unit may load through it.
std::vector<bool> scalar_read_parameters(const Kernel& kernel);

/// For each task, whether its branches or addresses may depend on what an earlier one computes.
std::vector<bool> tasks_steered_by_earlier_ones(const TaskGraph& graph);

/// For each task, whether what it computes may reach one of those.
std::vector<bool> tasks_that_steer(const TaskGraph& graph);

/// Whether a branch, a bound or an address depends on a tile's contents or on GM that the kernel writes.
bool depends_on_computed_data(const Kernel& kernel, const std::vector<bool>& written);

}  // namespace ptolab
