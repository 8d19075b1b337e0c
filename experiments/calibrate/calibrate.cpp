#include "experiments/calibrate/calibrate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "experiments/calibrate/descent.h"
#include "experiments/compare/compare.h"
#include "experiments/validate/validate.h"
#include "models/chip/chip_parameters.h"

namespace ptolab::validation {
namespace {

using Change = Calibration::Change;
using Residual = Calibration::Residual;

/// Two explanations whose costs differ by less are both possible. It is the square of two standard errors.
constexpr double kTellingCost = 4;
constexpr double kMostUncertainty = 0.25;

/// The cases to fit, and those held out.
std::array<std::vector<Case>, 2> split(const std::vector<Case>& cases, size_t named_keys) {
  std::vector<bool> held;
  for (const Case& each : cases) held.push_back(each.row().role == Role::Score);
  if (std::ranges::count(held, true) == 0 && cases.size() >= 3) {
    // From all along the range of times, but not its ends, which the fit would have to reach out to.
    std::multimap<double, size_t> by_time;
    for (size_t i = 0; i < cases.size(); ++i) by_time.emplace(cases[i].row().measured.time_us, i);
    size_t rank = 0, left = cases.size();
    for (const auto& [time, i] : by_time) {
      held[i] = rank++ % 4 == 1 && rank < cases.size() && left > named_keys;
      left -= held[i] ? 1 : 0;
    }
  }
  std::array<std::vector<Case>, 2> parts;
  for (size_t i = 0; i < cases.size(); ++i) parts[held[i] ? 1 : 0].push_back(cases[i]);
  return parts;
}

/// Of a whole number that is known within a share, the one with the most factors of two. A kernel that just
/// fits into a cache is far slower in one that is a little smaller.
double roundest(double value, double share) {
  for (double unit = std::exp2(std::ceil(std::log2(value))); unit > 1; unit /= 2)
    if (const double round = std::round(value / unit) * unit; std::abs(round / value - 1) <= share)
      return round;
  return value;
}

class Fit {
 public:
  Fit(const std::vector<Case>& cases, const std::vector<Unknown>& unknowns, const CalibrationOptions& options)
      : unknowns_(unknowns),
        options_(options),
        descent_(cases, unknowns, options.model),
        best_(descent_.best(options.iterations)) {
    if (!options.is_whole_suite) find_rivals();
    noise = noise_of(best_.residuals, descent_.size(), unknowns.size() - std::ranges::count(best_.ratios, 1));
    ratios = best_.ratios;
    const std::vector<double> errors = uncertainties();
    for (size_t i = 0; i < unknowns.size(); ++i) changes.push_back(judge(i, errors[i]));
  }

  std::vector<Change> changes;
  std::vector<double> ratios;
  double noise = 0;

 private:
  /// Fits again without each unknown that has moved. If that does as well, the rows do not single it out.
  void find_rivals() {
    for (size_t i = 0; i < unknowns_.size();) {
      const std::optional<FitPoint> other =
          best_.ratios[i] == 1 ? std::nullopt : descent_.best_without(i, best_);
      if (other && other->cost < best_.cost - kTellingCost) {
        best_ = descent_.best_from(*other, options_.iterations);
        rivals_.clear();
        i = 0;
        continue;
      }
      if (other && other->cost < best_.cost + kTellingCost) {
        std::vector<std::string>& keys = rivals_[i];
        for (size_t j = 0; j < unknowns_.size(); ++j)
          if (other->ratios[j] != 1 && best_.ratios[j] == 1) keys.push_back(unknowns_[j].key);
      }
      ++i;
    }
  }

  /// As shares of the values. That of a stepped unknown is 0 if every other step is plainly worse, else 1.
  std::vector<double> uncertainties() const {
    std::vector<std::vector<double>> slopes(unknowns_.size());
    for (const Move& move : best_.moves) {
      if (move.slope.empty() || move.ratio != best_.ratios[move.unknown] || !slopes[move.unknown].empty())
        continue;
      for (const double slope : move.slope) slopes[move.unknown].push_back(slope * move.ratio);
    }
    std::vector<double> errors = standard_errors(best_.residuals, slopes, noise);
    // The fit has chosen the moved ones over the others, so for those the others are taken as right.
    for (size_t i = 0; i < slopes.size(); ++i)
      if (best_.ratios[i] == 1) slopes[i].clear();
    const std::vector<double> among_moved = standard_errors(best_.residuals, slopes, noise);
    for (size_t i = 0; i < errors.size(); ++i) {
      if (best_.ratios[i] != 1) errors[i] = among_moved[i];
      if (unknowns_[i].kind == Unknown::Kind::Stepped) errors[i] = has_plain_step(i) ? 0 : 1;
    }
    return errors;
  }

  bool has_plain_step(size_t unknown) const {
    return std::ranges::none_of(best_.moves, [&](const Move& move) {
      if (move.unknown != unknown || move.ratio == best_.ratios[unknown]) return false;
      std::vector<double> there = best_.residuals;
      for (size_t i = 0; i < move.shift.size(); ++i) there[i] += move.shift[i];
      return cost_of(there, {}, descent_.size()) <
             cost_of(best_.residuals, {}, descent_.size()) + kTellingCost;
    });
  }

  Change judge(size_t i, double error) {
    const Unknown& unknown = unknowns_[i];
    Change change{unknown.key, unknown.first, unknown.first};
    if (std::ranges::count(best_.moves, i, &Move::unknown) == 0) return change;
    if (ratios[i] != 1 && !options_.is_whole_suite && (rivals_.contains(i) || error > kMostUncertainty)) {
      change.verdict = Verdict::Undetermined;
      change.suggested = unknown.value_at(std::exchange(ratios[i], 1));
      change.rivals = rivals_[i];
      return change;
    }
    if (ratios[i] != 1 && unknown.kind == Unknown::Kind::Capacity && unknown.is_whole) {
      ratios[i] = roundest(unknown.value_at(ratios[i]), std::min(5 * error, 0.07)) / unknown.first;
      error = std::hypot(error, ratios[i] / best_.ratios[i] - 1);
    }
    change.after = unknown.value_at(ratios[i]);
    change.verdict = change.after != change.before ? Verdict::Fitted
                     : error <= kMostUncertainty   ? Verdict::Confirmed
                                                   : Verdict::Undetermined;
    if (change.verdict != Verdict::Undetermined) change.uncertainty_percent = 100 * error;
    return change;
  }

  const std::vector<Unknown>& unknowns_;
  const CalibrationOptions& options_;
  Descent descent_;
  FitPoint best_;
  std::map<size_t, std::vector<std::string>> rivals_;
};

Calibration::Ranking ranking_of(const std::string& ladder, const std::vector<Residual>& rows) {
  Calibration::Ranking ranking{ladder, static_cast<int>(rows.size())};
  const auto results = [&](double Residual::* time) {
    ResultSet set;
    for (const Residual& row : rows)
      set.records.push_back({.name = fmt::format("row {}", set.records.size()), .time_us = row.*time});
    return set;
  };
  for (const size_t after : {0, 1}) {
    const ResultComparison comparison = compare_results(
        results(after == 1 ? &Residual::after_us : &Residual::before_us), results(&Residual::measured_us));
    ranking.agreement[after] = comparison.ranking.agreement;
    ranking.kendall[after] = comparison.kendall;
    ranking.regret_percent[after] = comparison.regret_percent;
  }
  return ranking;
}

/// Without any ladder, all rows are one, as they are for `compare`.
std::vector<Calibration::Ranking> rankings_of(const Calibration& calibration) {
  std::map<std::string, std::vector<Residual>> ladders;
  for (const auto* rows : {&calibration.residuals, &calibration.held_out})
    for (const Residual& row : *rows) ladders[row.ladder].push_back(row);
  if (ladders.size() > 1) ladders.erase("");
  std::vector<Calibration::Ranking> rankings;
  for (const auto& [ladder, rows] : ladders)
    if (rows.size() > 1) rankings.push_back(ranking_of(ladder.empty() ? "all rows" : ladder, rows));
  return rankings;
}

std::string failure_of(const Calibration& calibration) {
  const bool holds_out = !calibration.held_out.empty();
  const std::vector<Residual>& rows = holds_out ? calibration.held_out : calibration.residuals;
  const double before = errors_of(rows, &Residual::before_us).mean_percent;
  const double after = errors_of(rows, &Residual::after_us).mean_percent;
  constexpr double kMostLeeway = 0.5;
  if (after <= before + std::min(calibration.noise_percent / std::sqrt(rows.size()), kMostLeeway)) return "";
  return fmt::format(
      "the fitted chip predicts the {} rows worse than the one that it began with: {:.1f}% off, against "
      "{:.1f}%",
      holds_out ? "held-out" : "fitted", after, before);
}

}  // namespace

RowErrors errors_of(const std::vector<Residual>& rows, double Residual::* time) {
  RowErrors errors;
  for (const Residual& row : rows) {
    const double error = std::abs(error_percent(row.*time, row.measured_us));
    errors.mean_percent += error / static_cast<double>(rows.size());
    errors.worst_percent = std::max(errors.worst_percent, error);
  }
  return errors;
}

std::vector<Case> cases_to_fit(const Chip& chip, std::vector<Measurement> rows) {
  std::erase_if(rows, [](const Measurement& row) { return row.role == Role::Show; });
  std::vector<Case> cases = rows.empty() ? std::vector<Case>() : prepare_cases(rows, chip);
  if (std::ranges::none_of(cases, [](const Case& each) { return each.row().role == Role::Fit; }))
    fail("no row has the role 'fit'");
  return cases;
}

Calibration calibrate(const Chip& chip, const std::vector<Case>& cases, const CalibrationOptions& options) {
  const std::vector<Unknown> unknowns = unknowns_of(chip, options.keys, options.kept);
  // Here first, so that a row that cannot run is refused with its place.
  std::map<std::string, double> before_us;
  for (const Case& each : cases)
    before_us[each.row().name] = each.predict(each.chip(), options.model).time_us;
  const auto [fitted, held_out] = split(cases, options.keys.size());
  const Fit fit(fitted, unknowns, options);

  Calibration calibration{.chip = chip_at(chip, unknowns, fit.ratios),
                          .source = options.source,
                          .changes = fit.changes,
                          .noise_percent = 100 * fit.noise};
  check_consistent(calibration.chip);
  for (const Change& change : calibration.changes) {
    if (change.verdict == Verdict::Fitted)
      calibration.chip.provenance[change.key] = {
          Basis::Fitted, options.source == TimeSource::Measured
                             ? "calibrate"
                             : fmt::format("calibrate, to {} times", kTimeSourceNames[options.source])};
    if (change.suggested)
      calibration.warnings.push_back(fmt::format("{} is left alone: {}", change.key, doubt_of(change)));
  }
  if (!calibration.warnings.empty())
    calibration.warnings.emplace_back(
        "to settle that, add rows of other sizes and kinds, name what differs with --fit, or measure the "
        "suite with --device");
  if (held_out.empty())
    calibration.warnings.emplace_back(
        "there are too few rows to hold any out, so nothing has tested this fit");
  const auto residual_of = [&](const Case& each) {
    const Measurement& row = each.row();
    return Residual{row.name, row.ladder, row.measured.time_us, before_us[row.name],
                    each.predict(chip_at(each.chip(), unknowns, fit.ratios), options.model).time_us};
  };
  std::ranges::transform(fitted, std::back_inserter(calibration.residuals), residual_of);
  std::ranges::transform(held_out, std::back_inserter(calibration.held_out), residual_of);
  calibration.rankings = rankings_of(calibration);
  calibration.failure = failure_of(calibration);
  return calibration;
}

}  // namespace ptolab::validation
