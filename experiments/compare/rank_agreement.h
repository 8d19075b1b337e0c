// How alike two rankings of the same things are. Each gives nothing if a side has only one value.
#pragma once

#include <optional>
#include <vector>

namespace ptolab {

/// Tau-b, which allows for ties.
std::optional<double> kendall_tau(const std::vector<double>& a, const std::vector<double>& b);
/// Tied values share the mean of their ranks.
std::optional<double> spearman_rho(const std::vector<double>& a, const std::vector<double>& b);

}  // namespace ptolab
