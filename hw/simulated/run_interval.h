// How sure the time of a simulated run is.
#pragma once

#include <array>
#include <optional>
#include <set>

#include "hw/device/device.h"
#include "sim/aicpu/analysis.h"

namespace ptolab {

/// What both the interval and a report draw from a run.
struct RunFacts {
  RunFacts(const TaskGraph& graph, const RunResult& result);

  std::set<std::string_view> ops_of_assumed_cost;
  std::optional<GraphAnalysis> analysis;  ///< Of a timed run on the AICPU.
};

/// It reaches no lower than the bound. Nothing for a time that a card or a baseline's formula gave.
std::optional<std::array<double, 2>> interval_of(const RunFacts& facts, const Chip& chip,
                                                 const RunResult& result, double bound_us);

}  // namespace ptolab
