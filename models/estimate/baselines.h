// The simple models that the detailed one has to beat.
#pragma once

#include "models/estimate/loop_estimate.h"

namespace ptolab {

/// The objective of the vendor's tiling solver ATT: the slowest pipe's start-up and summed costs. ATT has
/// no terms for M and MTE1, which cost what they do in the detailed model.
Models analytic_models(const Chip& chip, int active_cores);
/// That objective, if the busiest vector core has this work.
double analytic_cycles(std::span<const CountedWork> items, const Chip& chip, int active_cores);

Models roofline_models(const Chip& chip);

}  // namespace ptolab
