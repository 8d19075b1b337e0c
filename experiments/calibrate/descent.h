// The search for the ratios: linearise by trials, select moves, and keep them if the simulator agrees.
#pragma once

#include <map>

#include "experiments/calibrate/selection.h"
#include "experiments/calibrate/trials.h"

namespace ptolab::validation {

struct FitPoint {
  std::vector<double> ratios, residuals;
  double cost = 0;
  double surveyed_cost = 0;  ///< Where every unknown was last looked at.
  std::vector<Move> moves;   ///< From here. Those of an unknown that has not moved may be from earlier.
};

class Descent {
 public:
  /// The arguments must outlive it.
  Descent(const std::vector<Case>& cases, const std::vector<Unknown>& unknowns, const std::string& model);

  FitSize size() const { return size_; }
  /// From the start, with up to `rounds` on each of two ways.
  FitPoint best(int rounds);
  /// Descends up to `rounds` times, and in between looks at every unknown anew.
  FitPoint best_from(FitPoint point, int rounds);
  /// The best point at which that unknown has not moved, or nothing if it is plainly worse than `best`.
  std::optional<FitPoint> best_without(size_t unknown, const FitPoint& best);
  /// Goes to `ratios`, and fits again the rates and costs that have moved and that those leave as they are.
  FitPoint refitted(const FitPoint& from, const std::vector<double>& ratios);
  /// The residuals at ratios of one unknown that lie close together around its own, and at that.
  std::map<double, std::vector<double>> scan(const FitPoint& point, size_t unknown);
  /// From now on an unknown moves for a small gain, even one that could be chance.
  void lower_price();
  /// A few unknowns that would each mend the rows at that low price, the best first.
  std::vector<size_t> most_promising(const FitPoint& point);

 private:
  /// Renews the moves of the chosen unknowns.
  void survey(FitPoint& point, const std::vector<bool>& chosen);
  /// Adds moves to far slower values, for the rows that are off by so much. A limit that binds no row of the
  /// model shows in no slope.
  void look_further(FitPoint& point, double least_residual);
  /// Looks anew only at the unknowns that move.
  void descend(FitPoint& point);
  std::optional<FitPoint> step_from(const FitPoint& point);

  const std::vector<Unknown>& unknowns_;
  Trials trials_;
  FitSize size_;
  FitPoint start_;
};

}  // namespace ptolab::validation
