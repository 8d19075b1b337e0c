// What changing a parameter does to the rows' errors, by as few simulations as will tell.
#pragma once

#include <optional>

#include "experiments/calibrate/unknowns.h"
#include "experiments/validate/case.h"
#include "support/workers.h"

namespace ptolab::validation {

/// One unknown at another ratio, with the rest as they are.
struct Trial {
  size_t unknown = 0;
  double ratio = 1;
  /// Trials of one batch are of different unknowns. They are tried together, and apart only if that changes
  /// a row's time.
  int batch = 0;
  /// An earlier trial that goes further the same way. If that changes nothing, nor does this.
  std::optional<size_t> within;
};

/// `chip` with the unknowns at those ratios. Where it has a value of its own, it keeps that.
Chip chip_at(Chip chip, const std::vector<Unknown>& unknowns, const std::vector<double>& ratios);

/// Simulates the cases in worker processes. Each case has a residual for its task's time, which is
/// simulated / measured - 1, and one of less weight for each pipe's. The arguments must outlive it.
class Trials {
 public:
  Trials(const std::vector<Case>& cases, const std::vector<Unknown>& unknowns, const std::string& model);

  /// The sum of the squares of the residuals' weights.
  double weighted_rows() const;
  std::vector<double> residuals(const std::vector<double>& ratios);
  /// What each trial adds to the residuals at `ratios`; empty if nothing. Cases whose residuals are all below
  /// `least_residual` are taken not to change.
  std::vector<std::vector<double>> shifts(const std::vector<double>& ratios, const std::vector<Trial>& trials,
                                          double least_residual = 0);

 private:
  /// For each case: its residuals, and then those of each trial that changes them, after the trial's number.
  std::vector<std::vector<double>> ask(const std::vector<double>& ratios, const std::vector<Trial>& trials,
                                       double least_residual = 0);
  std::string answer(const std::string& job) const;

  const std::vector<Case>& cases_;
  const std::vector<Unknown>& unknowns_;
  const std::string& model_;
  /// By case, then unknown: whether it changed the time when last tried in batch 0.
  std::vector<std::vector<bool>> touches_;
  WorkerPool pool_;
};

}  // namespace ptolab::validation
