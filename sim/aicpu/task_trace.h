#pragma once

#include "sim/aicpu/run.h"

namespace ptolab {

class Trace;

/// Adds a lane for each core, each scheduler and the orchestrator, and an arrow to each task from the one
/// that made it ready. After a deadlock they show what had happened by then.
void add_lanes(const GraphRun& run, Trace& trace);

/// As JSON, quotes included. Bytes that are not UTF-8 are replaced.
std::string json_string(std::string_view text);

}  // namespace ptolab
