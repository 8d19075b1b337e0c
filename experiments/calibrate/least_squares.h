#pragma once

#include <functional>
#include <vector>

namespace ptolab::validation {

/// A problem whose residuals come in groups that are costly to compute, each of which depends on only some
/// of the unknowns. Unknowns start at 0, and a change of a few hundredths is small.
struct FitProblem {
  size_t groups = 0;
  std::function<std::vector<double>(size_t group, const std::vector<double>& unknowns)> residuals;
  std::vector<double> least;  ///< For each unknown.
  std::vector<double> most;
  double pull = 0;  ///< Each unknown, times this, is a residual too; it holds those that the data leave free.
  int iterations = 0;
};

struct FitResult {
  std::vector<double> unknowns;
  std::vector<bool> matters;  ///< Whether any residual depended on that unknown.
};

/// Levenberg-Marquardt with finite differences and the Huber loss.
FitResult fit_least_squares(const FitProblem& problem);

}  // namespace ptolab::validation
