// A Gaussian process over a grid of knobs. It learns how the schedule estimate errs from the schedules that
// have been run, and says how sure it is of the others.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/stages/knob.h"

namespace ptolab {

/// For each knob, the place of its value.
using GridPoint = std::vector<uint32_t>;

bool is_numeric(const Knob& knob);

class Surrogate {
 public:
  explicit Surrogate(const std::vector<Knob>& knobs);

  /// Points are numbered in the order of these calls. `prior` is the logarithm of the estimate.
  void add(GridPoint point, double prior);
  /// Notes that a point will be run. That lowers the doubt around it before its time is known, which spreads
  /// the points of one batch.
  void select(size_t point);
  /// `log_times` has an entry for each selected point, in their order.
  void fit(const std::vector<double>& log_times);

  /// The logarithm of the expected time, less `deviations` standard deviations.
  double lower_bound(size_t point, double deviations) const;
  const GridPoint& point(size_t number) const { return entries_[number].point; }

 private:
  struct Entry {
    GridPoint point;
    double prior = 0;
    /// Its covariances with the selected points, times the inverse of their Cholesky factor.
    std::vector<double> row;
    double variance = 0;
    double mean = 0;
  };

  double covariance(const Entry& a, const Entry& b) const;
  void extend(Entry& entry, size_t column) const;
  void predict(Entry& entry) const;

  /// For each knob, how alike two values are by the distance between their places.
  std::vector<std::vector<double>> likeness_;
  std::vector<Entry> entries_;
  std::vector<size_t> selected_;
  std::vector<double> pivots_;
  std::vector<double> weights_;
  double offset_ = 0;
  double scale_ = 0.2;
};

}  // namespace ptolab
