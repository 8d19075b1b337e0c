#include "experiments/tuning/knob_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "support/arithmetic.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

/// A larger space is sampled.
constexpr size_t kMostEstimated = 500'000;
/// The surrogate starts with this many of the best estimates, and as many others.
constexpr size_t kPoolHalf = 2048;
constexpr size_t kLeastBatch = 4;
constexpr size_t kLongestBatch = 256;

}  // namespace

KnobSearch::KnobSearch(std::vector<Knob> knobs, Estimate estimate, const std::vector<KnobSettings>& starts,
                       size_t budget, uint64_t seed)
    : knobs_(std::move(knobs)),
      estimate_(std::move(estimate)),
      budget_(budget),
      random_state_(seed),
      surrogate_(knobs_) {
  for (const Knob& knob : knobs_) schedules_ *= static_cast<double>(knob.values.size());
  const std::vector<Estimated> ranked = prune();
  fitting_ = ranked.size();

  std::vector<GridPoint> first;
  std::set<GridPoint> listed;
  const auto list = [&](const GridPoint& point) {
    if (listed.insert(point).second) first.push_back(point);
  };
  for (const KnobSettings& start : starts) {
    GridPoint point;
    for (const Knob& knob : knobs_)
      point.push_back(std::ranges::find(knob.values, start.at(knob.name)) - knob.values.begin());
    list(point);
  }
  budget_ = std::max(budget_, first.size());
  runs_all_ = budget_ >= ranked.size();
  if (runs_all_) {
    for (const Estimated& schedule : ranked) list(schedule.point);
    remaining_.assign(first.rbegin(), first.rend());
    budget_ = remaining_.size();
    return;
  }
  for (const GridPoint& point : shortlist(ranked))
    if (first.size() < (budget_ + 2) / 3) list(point);
  for (const GridPoint& point : first)
    take(*admit(point, estimate_(settings_of(point)).value_or(ranked[0].estimate_us)));
  fill_pool(ranked);
}

/// SplitMix64, since the standard distributions differ between libraries.
uint64_t KnobSearch::random_below(uint64_t bound) {
  return mix_bits(std::exchange(random_state_, random_state_ + 0x9E3779B97F4A7C15)) % bound;
}

KnobSettings KnobSearch::settings_of(const GridPoint& point) const {
  KnobSettings settings;
  for (size_t i = 0; i < knobs_.size(); ++i) settings[knobs_[i].name] = knobs_[i].values[point[i]];
  return settings;
}

/// The schedules that fit, by estimate. Ties are in random order.
std::vector<KnobSearch::Estimated> KnobSearch::prune() {
  const bool samples = schedules_ > kMostEstimated;
  considered_ = samples ? kMostEstimated / 4 : static_cast<size_t>(schedules_);
  GridPoint point(knobs_.size());
  KnobSettings settings = settings_of(point);
  std::vector<std::string*> values;
  for (const Knob& knob : knobs_) values.push_back(&settings[knob.name]);

  std::vector<Estimated> fitting;
  std::set<GridPoint> sampled;
  for (size_t n = 0; n < considered_; ++n) {
    check_interrupt();
    for (size_t i = 0, rest = n; i < knobs_.size(); ++i) {
      const size_t count = knobs_[i].values.size();
      const uint32_t place = samples ? random_below(count) : rest % count;
      rest /= count;
      if (std::exchange(point[i], place) != place) *values[i] = knobs_[i].values[place];
    }
    if (const std::optional<double> time = estimate_(settings))
      if (!samples || sampled.insert(point).second) fitting.push_back({point, *time});
  }
  for (size_t i = fitting.size(); i > 1; --i) std::swap(fitting[i - 1], fitting[random_below(i)]);
  std::ranges::stable_sort(fitting, {}, &Estimated::estimate_us);
  return fitting;
}

/// In the order of the estimates, those schedules that bring a value that no earlier one has. The very best
/// estimates tend to differ only where the estimate is blind, and would teach little.
std::vector<GridPoint> KnobSearch::shortlist(const std::vector<Estimated>& ranked) const {
  constexpr double kHopeless = 1.5;
  std::vector<GridPoint> points;
  std::set<std::pair<size_t, uint32_t>> seen;
  for (const auto& [point, estimate_us] : ranked) {
    if (estimate_us > kHopeless * ranked[0].estimate_us) break;
    const size_t before = seen.size();
    for (size_t i = 0; i < point.size(); ++i) seen.emplace(i, point[i]);
    if (seen.size() > before) points.push_back(point);
  }
  return points;
}

void KnobSearch::fill_pool(const std::vector<Estimated>& ranked) {
  for (size_t i = 0; i < ranked.size(); ++i)
    if (i < kPoolHalf || random_below(ranked.size() - kPoolHalf) < kPoolHalf)
      admit(ranked[i].point, ranked[i].estimate_us);
}

std::optional<size_t> KnobSearch::admit(const GridPoint& point, std::optional<double> estimate_us) {
  const auto [entry, added] = numbers_.try_emplace(point);
  if (!added) return entry->second;
  if (!estimate_us) estimate_us = estimate_(settings_of(point));
  if (!estimate_us) return std::nullopt;
  surrogate_.add(point, std::log(std::max(*estimate_us, 1e-9)));
  is_taken_.push_back(false);
  return entry->second = is_taken_.size() - 1;
}

/// The schedules that differ in one knob, or by one step in each of two: a larger tile often fits only with
/// something else smaller.
std::vector<size_t> KnobSearch::neighbours_of(size_t number) {
  constexpr int kFarthest = 16;
  const GridPoint centre = surrogate_.point(number);
  std::vector<size_t> found;
  const auto moved = [&](GridPoint point, size_t knob, int steps) -> std::optional<GridPoint> {
    point[knob] += steps;
    return point[knob] < knobs_[knob].values.size() ? std::optional(point) : std::nullopt;
  };
  const auto add = [&](const std::optional<GridPoint>& point) {
    if (const std::optional<size_t> admitted = point ? admit(*point, std::nullopt) : std::nullopt)
      found.push_back(*admitted);
  };
  for (size_t knob = 0; knob < knobs_.size(); ++knob) {
    for (int steps = -kFarthest; steps <= kFarthest; ++steps) {
      const std::optional<GridPoint> point = moved(centre, knob, steps);
      add(point);
      if (!point || std::abs(steps) != 1) continue;
      for (size_t other = 0; other < knob; ++other)
        for (const int step : {-1, 1}) add(moved(*point, other, step));
    }
  }
  return found;
}

void KnobSearch::take(size_t number) {
  is_taken_[number] = true;
  taken_.push_back(number);
  surrogate_.select(number);
}

bool KnobSearch::take_most_promising(const std::vector<size_t>& among, double deviations) {
  std::optional<size_t> best;
  for (const size_t number : among)
    if (!is_taken_[number] &&
        (!best || surrogate_.lower_bound(number, deviations) < surrogate_.lower_bound(*best, deviations)))
      best = number;
  if (best) take(*best);
  return best.has_value();
}

void KnobSearch::refine() {
  std::vector<size_t> order(times_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return times_[i].value_or(INFINITY); });
  std::vector<size_t> near;
  const size_t size = std::min(std::max(kLeastBatch, budget_ / 12), budget_ - taken_.size());
  for (const size_t i : order) {
    if (near.size() >= size || !times_[i]) break;
    for (const size_t number : neighbours_of(taken_[i]))
      if (!is_taken_[number]) near.push_back(number);
  }
  std::vector<size_t> all(is_taken_.size());
  std::iota(all.begin(), all.end(), 0);
  // Bold at first, and in the end only where a gain is likely.
  const double deviations = 2 - 1.5 * static_cast<double>(taken_.size()) / static_cast<double>(budget_);
  for (size_t i = 0; i < size; ++i)
    if (i % 2 == 0 || !take_most_promising(near, deviations)) take_most_promising(all, deviations);
}

std::vector<KnobSettings> KnobSearch::next_batch() {
  std::vector<KnobSettings> batch;
  for (; !remaining_.empty() && batch.size() < kLongestBatch; remaining_.pop_back())
    batch.push_back(settings_of(remaining_.back()));
  if (runs_all_) return batch;
  if (times_.size() == taken_.size() && taken_.size() < budget_) refine();
  for (size_t i = times_.size(); i < taken_.size(); ++i)
    batch.push_back(settings_of(surrogate_.point(taken_[i])));
  return batch;
}

void KnobSearch::report(const std::vector<std::optional<double>>& times_us) {
  if (runs_all_) return;
  times_.insert(times_.end(), times_us.begin(), times_us.end());
  double slowest = 1e-9;
  for (const std::optional<double>& time : times_) slowest = std::max(slowest, time.value_or(0));
  std::vector<double> log_times;
  // A rejected schedule counts as slow, since those near it are likely to be rejected too.
  for (const std::optional<double>& time : times_)
    log_times.push_back(std::log(std::max(time.value_or(1.1 * slowest), 1e-9)));
  surrogate_.fit(log_times);
}

}  // namespace ptolab
