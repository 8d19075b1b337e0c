// A weighted least-squares model of log(simulated / measured), built up a column at a time.
#pragma once

#include <span>

#include "experiments/compare/factors.h"

namespace ptolab {

/// In units of -2 log likelihood: what a parameter has to gain, and how near a rival explanation may come.
inline constexpr double kParameterCost = 4;
/// What a 95% interval leaves out at each end.
inline constexpr double kIntervalTail = 0.025;

/// The errors, in standard errors, less what some terms explain.
struct ErrorFit {
  std::vector<double> left;
  std::vector<std::vector<double>> basis;  ///< Orthonormal.
  int other_parameters = 0;                ///< Those that were fitted, and have no column.

  double squares() const;
  double parameters() const { return static_cast<double>(basis.size()) + other_parameters; }
  double freedom() const { return static_cast<double>(left.size()) - parameters(); }
  double variance() const { return freedom() > 0 ? squares() / freedom() : 0; }
  /// As -2 log likelihood, if what is left is noise or else a scatter of its own.
  double cost() const;

  void add(std::vector<double> column);
  void add(const FactorTerm& term, const std::vector<ComparedRow>& rows);
};

double log_error_of(const ComparedRow& row);
double percent_of(double log_ratio);
/// The least and the most, in microseconds.
std::pair<double, double> simulated_range(const std::vector<ComparedRow>& rows);

/// With only the factor that all rows share.
ErrorFit plain_fit(const std::vector<ComparedRow>& rows);

/// What a wrong chip does to all rows alike: measured = factor * (max(simulated, floor_us) + shift_us). It
/// keeps their order. A wrong launch cost gives a shift, and too high a bandwidth a floor.
struct TimeShape {
  double shift_us = 0, floor_us = 0;
};

/// The shape that fits best together with `terms`.
TimeShape best_shape(const std::vector<ComparedRow>& rows, std::span<const FactorTerm* const> terms,
                     bool has_floor);
/// With the shape and the common factor taken out.
ErrorFit shaped_fit(const std::vector<ComparedRow>& rows, TimeShape shape);
/// With one offset in microseconds taken out, and no factor.
ErrorFit offset_fit(const std::vector<ComparedRow>& rows);
/// The shape as the figures of a report.
CommonError common_error_of(const std::vector<ComparedRow>& rows, TimeShape shape);

}  // namespace ptolab
