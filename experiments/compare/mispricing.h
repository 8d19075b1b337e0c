// Which kinds of choice the simulator's errors depend on. An error that all rows share is no choice's.
#pragma once

#include "experiments/compare/compare.h"

namespace ptolab {

/// Needs `ranking.noise` and the rows' standard errors. If the noise is assumed, both are raised towards the
/// scatter that no choice explains.
void find_mispricing(std::vector<ComparedRow>& rows, Ranking& ranking);

}  // namespace ptolab
