// Which parameters to move, and how far, by a model in which the residuals are linear in each.
#pragma once

#include <span>
#include <vector>

namespace ptolab::validation {

/// One thing that could become of an unknown. Unknowns are ratios, and 1 is where they started.
struct Move {
  size_t unknown = 0;
  double ratio = 1;
  std::vector<double> shift;  ///< What going to `ratio` adds to the residuals; empty for nothing.
  std::vector<double> slope;  ///< If not empty, it can go on from there, to between `least` and `most`.
  double least = 1, most = 1;
};

struct FitSize {
  double rows = 0;        ///< The residuals, each counted by its share of a task time's variance.
  size_t candidates = 0;  ///< The unknowns that some row depends on.
  double price = 1;       ///< Scales what moving one costs.
};

struct Selection {
  std::vector<double> ratios;
  double cost = 0;
};

/// Huber's loss.
double squares_of(std::span<const double> residuals);

/// Like minus twice the logarithm of a posterior probability: the misfit at a noise that is not known, and a
/// price for each unknown that has moved.
double cost_of(std::span<const double> residuals, std::span<const double> ratios, FitSize size);

/// The cheapest ratios that a stepwise search from `ratios` finds. An unknown without a move stays. Each
/// other has a move that keeps its ratio. The cost is the linear model's, and comparable only within that.
Selection select_moves(std::span<const double> residuals, std::span<const double> ratios,
                       std::span<const Move> moves, FitSize size);

/// The standard deviation of a task time's residual, when `fitted` unknowns have been fitted to them.
double noise_of(std::span<const double> residuals, FitSize size, size_t fitted);

/// The standard errors of the unknowns with these slopes, if all are free at once. None is above 1.
std::vector<double> standard_errors(std::span<const double> residuals,
                                    const std::vector<std::vector<double>>& slopes, double noise);

}  // namespace ptolab::validation
