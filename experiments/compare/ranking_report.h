// The parts of a comparison's reports that allow for noise.
#pragma once

#include "experiments/compare/compare.h"

namespace ptolab {

/// The noise, the verdict with its evidence, and the figures of rank with their intervals.
std::string ranking_text(const ResultComparison& comparison);
void add_ranking_to_json(const ResultComparison& comparison, nlohmann::ordered_json& object);

}  // namespace ptolab
