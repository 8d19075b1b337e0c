#pragma once

#include <optional>
#include <string>

#include "models/hardware.h"

namespace ptolab {

/// Says how a card's tensor differs from the simulator's, which is as long; nothing if they agree. Integers
/// must be equal, unless a tolerance is given. See MeasureOptions::tolerance.
std::optional<std::string> describe_mismatch(Element element, std::string_view actual,
                                             std::string_view expected, std::optional<double> tolerance);

}  // namespace ptolab
