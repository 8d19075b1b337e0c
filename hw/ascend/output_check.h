#pragma once

#include <optional>
#include <string>

#include "models/hardware.h"

namespace ptolab {

/// Says how a tensor differs from the expected one, which is as long and which `owner` has; nothing if they
/// agree. Integers must be equal, unless a tolerance is given. See MeasureOptions::tolerance. An element
/// whose byte in `ignored` is not 0 does not count.
std::optional<std::string> describe_mismatch(Element element, std::string_view actual,
                                             std::string_view expected, std::optional<double> tolerance,
                                             std::string_view ignored = {},
                                             std::string_view owner = "the simulator");

}  // namespace ptolab
