#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "models/hardware.h"

namespace ptolab {

struct Mismatch {
  size_t wrong = 0;
  size_t first = 0;  ///< The index of the first wrong element.
  double tolerance = 0;
};

/// Counts up to `most` wrong elements, by the rules of describe_mismatch.
Mismatch find_mismatch(Element element, std::string_view actual, std::string_view expected,
                       std::optional<double> tolerance, std::string_view ignored = {},
                       size_t most = SIZE_MAX);

double value_at(Element element, std::string_view bytes, size_t index);

/// Says how a tensor differs from the expected one, which is as long and which `owner` has; nothing if they
/// agree. Integers must be equal, unless a tolerance is given. See MeasureOptions::tolerance. An element
/// whose byte in `ignored` is not 0 does not count.
std::optional<std::string> describe_mismatch(Element element, std::string_view actual,
                                             std::string_view expected, std::optional<double> tolerance,
                                             std::string_view ignored = {},
                                             std::string_view owner = "the simulator");

}  // namespace ptolab
