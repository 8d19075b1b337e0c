#include "experiments/compare/noise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "experiments/compare/distributions.h"
#include "experiments/compare/error_fit.h"
#include "experiments/compare/mispricing.h"

namespace ptolab {
namespace {

/// The chance that noise alone reverses any pair at all.
constexpr double kFalseReversal = 0.01;
/// With fewer degrees of freedom, repeats say too little about the noise.
constexpr double kLeastFreedom = 4;
/// What the assumed noise counts as, so that a card that is somewhat noisier raises few false alarms.
constexpr double kAssumedFreedom = 60;
/// Keeps `--noise 0` from dividing by zero, and rounding from counting as a difference.
constexpr double kLeastDeviation = 1e-9;
/// Of more rows, each is paired with an even sample of the others.
constexpr size_t kMostPartners = 2000;
constexpr size_t kMostReversedKept = 100;

/// A relative standard deviation of single launches.
struct Deviation {
  double value = 0, freedom = 0;
};

/// From the quartiles, which a slow first launch does not move.
Deviation deviation_of(const TimeSpread& spread, std::map<int, double>& expected_by_count) {
  if (spread.samples < 2) return {};
  const double count = spread.samples;
  // Blom's formula gives where the quartiles of so few normal values are expected.
  double& expected = expected_by_count[spread.samples];
  if (expected == 0) expected = 2 * t_quantile(1 - (0.75 * (count - 1) + 0.625) / (count + 0.25));
  constexpr double kEfficiencyOfQuartiles = 0.37;
  return {(spread.q3_us - spread.q1_us) / spread.median_us / expected,
          std::max(1.0, kEfficiencyOfQuartiles * count)};
}

/// One disturbed row counts for no more than a few usual ones.
Deviation pooled(const std::vector<Deviation>& rows) {
  std::vector<double> values;
  for (const Deviation& row : rows)
    if (row.value > 0) values.push_back(row.value);
  if (values.empty()) return {};
  const double most = 4 * spread_of(values).median_us;
  Deviation all;
  for (const Deviation& row : rows) {
    all.value += row.freedom * std::min(row.value, most);
    all.freedom += row.freedom;
  }
  return {all.value / all.freedom, std::min(all.freedom, kKnownSpread)};
}

double error_of_median(double deviation, int samples) {
  return deviation * std::sqrt((samples > 2 ? std::numbers::pi / 2 : 1) / samples);
}

MeasuredNoise set_standard_errors(std::vector<ComparedRow>& rows, std::optional<double> given_percent) {
  std::vector<Deviation> own;
  std::map<int, double> expected_by_count;
  for (const ComparedRow& row : rows)
    own.push_back(given_percent ? Deviation() : deviation_of(row.spread, expected_by_count));
  const Deviation all = pooled(own);
  const MeasuredNoise noise =
      given_percent ? MeasuredNoise{*given_percent, NoiseSource::Given, kKnownSpread}
      : all.freedom >= kLeastFreedom
          ? MeasuredNoise{100 * all.value, NoiseSource::Repeats, all.freedom}
          : MeasuredNoise{kLeastAssumedPercent, NoiseSource::Assumed, kAssumedFreedom};
  const double usual = std::max(noise.percent / 100, kLeastDeviation);
  for (size_t i = 0; i < rows.size(); ++i) {
    // A row that varies more than the others is trusted less, as far as its own launches show that.
    const double weight = own[i].freedom / (own[i].freedom + kLeastFreedom);
    double deviation = std::max(usual, std::lerp(usual, own[i].value, weight));
    // A profile's long operators are far steadier than its short ones.
    if (own[i].freedom > 2 && own[i].value > 0) deviation = std::min(deviation, 3 * own[i].value);
    rows[i].standard_error = error_of_median(deviation, rows[i].spread.samples);
  }
  return noise;
}

double error_of_gap(const ComparedRow& a, const ComparedRow& b) {
  return std::sqrt(a.standard_error * a.standard_error + b.standard_error * b.standard_error);
}

double measured_gap(const ComparedRow& from, const ComparedRow& to) {
  return std::log(to.time.measured_us / from.time.measured_us);
}

void keep_worst(std::vector<ReversedPair>& pairs) {
  std::ranges::stable_sort(pairs, std::greater(), [](const ReversedPair& pair) {
    return pair.measured_percent - pair.simulated_percent;
  });
  pairs.resize(std::min(pairs.size(), kMostReversedKept));
}

void judge_pairs(ResultComparison& comparison) {
  std::vector<ComparedRow>& rows = comparison.rows;
  Ranking& ranking = comparison.ranking;
  const auto count = static_cast<double>(rows.size());
  const double reach =
      t_quantile(kFalseReversal / std::max(1.0, count * (count - 1) / 2), ranking.noise.freedom);
  const auto tie = [&](const ComparedRow& faster, const ComparedRow& slower) {
    return measured_gap(faster, slower) <= reach * error_of_gap(faster, slower);
  };
  const size_t stride = 1 + (rows.size() - 1) / kMostPartners;
  double simulated_ties = 0, either_way = 0, settled = 0;
  std::vector<double> errors;
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].ties_with_best = tie(rows[0], rows[i]);
    errors.push_back(rows[i].standard_error);
    for (size_t j = i + 1 + i % stride; j < rows.size(); j += stride) {
      const double simulated = rows[j].time.simulated_us / rows[i].time.simulated_us - 1;
      ++ranking.pairs;
      simulated_ties += simulated == 0 ? 1 : 0;
      if (tie(rows[i], rows[j])) {
        ++ranking.tied_pairs;
        either_way += simulated == 0 ? 0 : 1;
        continue;
      }
      settled += simulated > 0 ? 1 : simulated < 0 ? -1 : 0;
      if (simulated > 0) continue;
      ++ranking.reversed_pairs;
      ranking.reversed.push_back(
          {rows[i].name, rows[j].name, percent_of(measured_gap(rows[i], rows[j])), 100 * simulated});
      if (ranking.reversed.size() > 4 * kMostReversedKept) keep_worst(ranking.reversed);
    }
  }
  keep_worst(ranking.reversed);
  ranking.tie_percent = percent_of(reach * std::numbers::sqrt2 * spread_of(errors).median_us);

  if (const int64_t apart = ranking.pairs - ranking.tied_pairs; apart > 0)
    ranking.agreement = 1 - 2 * static_cast<double>(ranking.reversed_pairs) / static_cast<double>(apart);
  // Without noise, each tied pair could turn out either way.
  const auto pairs = static_cast<double>(ranking.pairs);
  if (const double scale = std::sqrt(pairs * (pairs - simulated_ties)); comparison.kendall && scale > 0)
    ranking.kendall = {std::min(*comparison.kendall, (settled - either_way) / scale),
                       std::max(*comparison.kendall, (settled + either_way) / scale)};

  const auto [fastest_us, slowest_us] = simulated_range(rows);
  const double span = std::log(slowest_us / fastest_us);
  // One more standard error, since the measured gap may fall short of the true one.
  const double needed = std::numbers::pi * std::pow((reach + 1) * ranking.noise.percent / 100 / span, 2);
  if (!ranking.agreement && needed < 1e6) ranking.launches_needed = static_cast<int64_t>(std::ceil(needed));
}

/// The true best may be any of the others, so the bounds on the pick's gaps to them have to hold together.
void bound_regret(ResultComparison& comparison) {
  const std::vector<ComparedRow>& rows = comparison.rows;
  const auto pick = std::ranges::find(rows, comparison.pick, &ComparedRow::name);
  if (!comparison.regret_percent || pick == rows.end()) return;
  const double reach = t_quantile(kIntervalTail / std::max(1.0, static_cast<double>(rows.size()) - 1),
                                  comparison.ranking.noise.freedom);
  Confidence ends{};
  for (const ComparedRow& row : rows) {
    if (&row == &*pick) continue;
    const double gap = measured_gap(row, *pick), margin = reach * error_of_gap(row, *pick);
    ends = {std::max(ends[0], percent_of(gap - margin)), std::max(ends[1], percent_of(gap + margin))};
  }
  comparison.ranking.regret_percent = ends;
}

void bound_errors(ResultComparison& comparison) {
  Ranking& ranking = comparison.ranking;
  const double reach = t_quantile(kIntervalTail, ranking.noise.freedom);
  const auto count = static_cast<double>(comparison.rows.size());
  double squares = 0;
  for (ComparedRow& row : comparison.rows) {
    const double margin = reach * row.standard_error, error = std::abs(row.time.error_percent());
    row.measured_interval_us = {row.time.measured_us * std::exp(-margin),
                                row.time.measured_us * std::exp(margin)};
    const double points = 100 * margin * row.time.simulated_us / row.time.measured_us;
    squares += points * points;
    ranking.mean_error_percent[0] += std::max(0.0, error - points) / count;
    ranking.mean_error_percent[1] += (error + points) / count;
  }
  const double margin = std::sqrt(squares) / count;
  ranking.bias_percent = {comparison.errors.bias_percent - margin, comparison.errors.bias_percent + margin};
}

}  // namespace

void judge_ranking(ResultComparison& comparison, std::optional<double> given_percent) {
  Ranking& ranking = comparison.ranking;
  ranking.noise = set_standard_errors(comparison.rows, given_percent);
  find_mispricing(comparison.rows, ranking);
  judge_pairs(comparison);
  bound_regret(comparison);
  bound_errors(comparison);
  ranking.verdict = ranking.reversed_pairs > 0 || !ranking.mispriced.empty() ? RankVerdict::Disagrees
                    : ranking.agreement                                      ? RankVerdict::Agrees
                                                                             : RankVerdict::CannotRank;
}

}  // namespace ptolab
