// How far from a simulated time silicon's may lie.
#pragma once

#include <array>

#include "sim/timing/simulate.h"

namespace ptolab {

/// The parts of a time that its Timing does not show.
struct UncertainParts {
  double assumed_us = 0;     ///< In ops whose cost no measurement stands behind.
  double scheduling_us = 0;  ///< Between the kernels of a graph.
};

/// The longest that one kind of core waits for its code, on average.
double fetch_us(const Timing& timing);

/// The least and the most, meant to hold 90% of silicon's times. For a time that comes from a schedule.
std::array<double, 2> interval_us(const Chip& chip, const Timing& timing, UncertainParts parts = {});

}  // namespace ptolab
