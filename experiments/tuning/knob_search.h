// Which schedules to run, within a budget. The first batch is a shortlist by the schedule estimate. Later
// ones go where a surrogate, fitted to the times so far, sees the most promise, and to the neighbours of the
// best.
#pragma once

#include <functional>
#include <optional>

#include "experiments/tuning/surrogate.h"

namespace ptolab {

class KnobSearch {
 public:
  /// Nothing for a schedule that is not worth running.
  using Estimate = std::function<std::optional<double>(const KnobSettings&)>;

  /// `starts` are run first, whatever their estimates; the knobs must list their values.
  KnobSearch(std::vector<Knob> knobs, Estimate estimate, const std::vector<KnobSettings>& starts,
             size_t budget, uint64_t seed);

  /// Empty when the search is over. Each batch must be answered by report().
  std::vector<KnobSettings> next_batch();
  /// Nothing for a schedule that was rejected.
  void report(const std::vector<std::optional<double>>& times_us);

  double schedules() const { return schedules_; }
  size_t considered() const { return considered_; }
  size_t fitting() const { return fitting_; }
  /// How many schedules the whole search will run.
  size_t planned() const { return budget_; }

 private:
  struct Estimated {
    GridPoint point;
    double estimate_us = 0;
  };

  uint64_t random_below(uint64_t bound);
  KnobSettings settings_of(const GridPoint& point) const;
  std::vector<Estimated> prune();
  std::vector<GridPoint> shortlist(const std::vector<Estimated>& ranked) const;
  void fill_pool(const std::vector<Estimated>& ranked);
  /// The point's number in the surrogate; nothing if it is pruned.
  std::optional<size_t> admit(const GridPoint& point, std::optional<double> estimate_us);
  std::vector<size_t> neighbours_of(size_t number);
  bool take_most_promising(const std::vector<size_t>& among, double deviations);
  void take(size_t number);
  void refine();

  std::vector<Knob> knobs_;
  Estimate estimate_;
  size_t budget_;
  uint64_t random_state_;
  double schedules_ = 1;
  size_t considered_ = 0;
  size_t fitting_ = 0;

  /// If the budget covers every schedule: those not yet handed out, last first. The surrogate is then idle.
  std::vector<GridPoint> remaining_;
  bool runs_all_ = false;

  Surrogate surrogate_;
  std::map<GridPoint, std::optional<size_t>> numbers_;
  std::vector<bool> is_taken_;
  std::vector<size_t> taken_;
  std::vector<std::optional<double>> times_;  ///< Of the first of `taken_`.
};

}  // namespace ptolab
