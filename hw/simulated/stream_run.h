// A graph's tasks as launches that follow each other in one stream, without the AICPU.
#pragma once

#include "hw/device/device.h"
#include "sim/aicpu/run.h"

namespace ptolab {

/// Each task's timing. It finds L2 as the one before left it, and all else on the cores anew. After a
/// deadlock there are no more. `kernels` has an entry for each task.
std::vector<Timing> time_stream(const TaskGraph& graph, const Chip& chip, const RunRequest& request,
                                std::span<const TaskKernel> kernels);

/// Of the whole stream. Its critical path has a step for each kernel.
Timing total_of(const TaskGraph& graph, std::span<const Timing> launches);

/// A row for each kernel, for people and for programs.
std::string stream_table(const TaskGraph& graph, std::span<const Timing> launches);
nlohmann::ordered_json stream_json(const TaskGraph& graph, std::span<const Timing> launches);

}  // namespace ptolab
