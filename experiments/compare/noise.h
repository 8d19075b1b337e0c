// How much measured times vary, and what that leaves of a ranking.
#pragma once

#include "experiments/compare/compare.h"

namespace ptolab {

/// Fills in `ranking`, and the rows' standard errors, intervals and ties. All other figures are there.
void judge_ranking(ResultComparison& comparison, std::optional<double> given_percent);

}  // namespace ptolab
