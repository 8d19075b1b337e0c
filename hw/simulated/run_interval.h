// How sure the time of a simulated run is.
#pragma once

#include <array>
#include <optional>
#include <set>

#include "hw/device/device.h"

namespace ptolab {

std::set<std::string_view> ops_of_assumed_cost(const TaskGraph& graph);

/// It reaches no lower than the bound. Nothing for a time that a card or a baseline's formula gave.
std::optional<std::array<double, 2>> interval_of(const TaskGraph& graph, const Chip& chip,
                                                 const RunResult& result, double bound_us);

}  // namespace ptolab
