#include "experiments/calibrate/calibrate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "experiments/calibrate/fit.h"
#include "experiments/calibrate/trials.h"
#include "experiments/compare/compare.h"
#include "experiments/validate/validate.h"
#include "models/chip/chip_parameters.h"

namespace ptolab::validation {
namespace {

using Change = Calibration::Change;
using Residual = Calibration::Residual;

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

/// Rows that stay far off get a warning. If the fit has found nothing at all for them, it has failed.
void judge_what_is_left(Calibration& calibration, std::span<const std::string> promising) {
  constexpr double kFarPercent = 5, kUselessPercent = 10;
  constexpr size_t kMostNamed = 5;
  const double fitted = errors_of(calibration.residuals, &Residual::after_us).mean_percent;
  const double held_out = errors_of(calibration.held_out, &Residual::after_us).mean_percent;
  if (std::max(fitted, held_out) <= kFarPercent) return;
  const bool has_moved = std::ranges::count(calibration.changes, Verdict::Fitted, &Change::verdict) > 0;
  const bool has_suggestion = std::ranges::any_of(
      calibration.changes, [](const Change& change) { return change.suggested.has_value(); });
  std::string warning = fmt::format(
      "{}the {} rows are still {:.1f}% off on average", has_moved ? "" : "no parameter was moved, and ",
      fitted > kFarPercent ? "fitted" : "held-out", fitted > kFarPercent ? fitted : held_out);
  if (!has_suggestion && promising.empty())
    warning +=
        "; no further parameter that the fit may move explains that, so check the rows' kernels and "
        "conditions";
  else if (!has_suggestion)
    warning += fmt::format(
        "; the rows single out no cause, but a change of {} would help; choose with --fit, or measure the "
        "suite with --device",
        fmt::join(promising.first(std::min(promising.size(), kMostNamed)), " or "));
  calibration.warnings.push_back(warning);
  if (!has_moved && !has_suggestion && fitted > kUselessPercent)
    calibration.failure =
        fmt::format("the fitted chip is the one that it began with, and is {:.1f}% off", fitted);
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
  std::vector<Case> edges, others;
  for (const Case& each : cases) (each.row().name.starts_with(kEdgePrefix) ? edges : others).push_back(each);
  if (std::ranges::all_of(others, [](const Case& each) { return each.row().role == Role::Score; }))
    fail("the probes called {}... need others beside them, such as all of l2/", kEdgePrefix);
  const auto [fitted, held_out] = split(others, options.keys.size());
  const FitResult fit = fit_unknowns(chip, fitted, edges, unknowns, options);

  Calibration calibration{.chip = chip_at(chip, unknowns, fit.ratios),
                          .source = options.source,
                          .changes = fit.changes,
                          .l2_holds = fit.l2_holds,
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
  if (options.iterations > 0) judge_what_is_left(calibration, fit.promising);
  return calibration;
}

}  // namespace ptolab::validation
