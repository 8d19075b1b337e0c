// Between the arguments of a task graph and those of its tasks.
#pragma once

#include "hw/device/device.h"

namespace ptolab {

DimensionValues dimensions_of(const std::vector<GraphParameter>& parameters, const Arguments& arguments);

/// The shape of a parameter that states one.
std::vector<int64_t> shape_of(const GraphParameter& parameter, const DimensionValues& dimensions);

/// The size that its shape gives a parameter; 0 if it states none.
int64_t stated_bytes(const GraphParameter& parameter, const DimensionValues& dimensions);

/// `arguments` with an entry for every parameter: constants get their contents, and outputs and workspace
/// count as given, since the graph writes them before it reads them. An output that continues an input gets
/// that input's contents, and is as given as it is.
Arguments with_constants(const TaskGraph& graph, Arguments arguments);
/// For the simulator: the request's arguments, with only a size for each constant of floats on which no time
/// and no wanted output depends. with_constants() then does not copy it.
Arguments without_idle_weights(const TaskGraph& graph, const RunRequest& request);

/// What one task needs of a request whose arguments are those of the whole graph. Its outputs are the
/// kernel's parameters that stand for the graph's `wanted`, in that order; those it lacks are left out.
RunRequest task_request(const Task& task, const RunRequest& request, const std::vector<int>& wanted);

/// Adds one task's counts and warnings to the graph's.
void add_counts(const RunResult& part, RunResult& whole);

}  // namespace ptolab
