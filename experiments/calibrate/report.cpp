// A Calibration for people, for programs, and as a chip file.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "experiments/calibrate/calibrate.h"
#include "experiments/validate/validate.h"
#include "models/chip/chip_file.h"
#include "support/json_or_null.h"

namespace ptolab::validation {
namespace {

using Json = nlohmann::ordered_json;
using Rows = std::vector<Calibration::Residual>;
constexpr auto kBefore = &Calibration::Residual::before_us, kAfter = &Calibration::Residual::after_us;

std::string lines_of_changes(const Calibration& calibration) {
  constexpr size_t kMostListed = 12;
  const bool lists_all = calibration.changes.size() <= kMostListed;
  std::string lines;
  EnumArray<Verdict, int, 4> counts{};
  for (const Calibration::Change& change : calibration.changes) {
    ++counts[change.verdict];
    if (!lists_all && change.verdict != Verdict::Fitted && !change.suggested) continue;
    lines +=
        fmt::format("{:<42} {:>12} {:>12} {:>11}  {}\n", change.key, change.before, change.after,
                    change.uncertainty_percent ? fmt::format("{:.1f}%", *change.uncertainty_percent) : "",
                    kVerdictNames[change.verdict]);
  }
  if (!lines.empty())
    lines.insert(0,
                 fmt::format("{:<42} {:>12} {:>12} {:>11}\n", "parameter", "before", "after", "uncertainty"));
  if (lists_all) return lines;
  return lines +
         fmt::format("{} fitted, {} confirmed, {} undetermined and {} unused; --json and --page list all\n",
                     counts[Verdict::Fitted], counts[Verdict::Confirmed], counts[Verdict::Undetermined],
                     counts[Verdict::Unused]);
}

std::string lines_of_rows(Rows rows, std::string_view kind, TimeSource source) {
  if (rows.empty()) return "";
  constexpr size_t kMostListed = 30, kWorstListed = 5;
  const RowErrors before = errors_of(rows, kBefore), after = errors_of(rows, kAfter);
  const std::string summary = fmt::format(
      "{:>33.1f}% {:>7.1f}%  mean absolute error of {} {} row(s)\n{:>33.1f}% {:>7.1f}%  worst\n",
      before.mean_percent, after.mean_percent, rows.size(), kind, before.worst_percent, after.worst_percent);
  const bool abridged = rows.size() > kMostListed;
  if (abridged) {
    std::ranges::stable_sort(rows, std::greater(), [](const Calibration::Residual& row) {
      return std::abs(error_percent(row.after_us, row.measured_us));
    });
    rows.resize(kWorstListed);
  }
  std::string lines = fmt::format("\n{:>12} {:>12} {:>8} {:>8}  {}{} rows\n",
                                  source == TimeSource::Measured ? "measured us" : "given us", "model us",
                                  "before", "after", abridged ? "the worst " : "", kind);
  for (const Calibration::Residual& row : rows)
    lines += fmt::format("{:>12.2f} {:>12.2f} {:>+7.1f}% {:>+7.1f}%  {}\n", row.measured_us, row.after_us,
                         error_percent(row.before_us, row.measured_us),
                         error_percent(row.after_us, row.measured_us), row.name);
  return lines + summary;
}

std::string lines_of_rankings(const std::vector<Calibration::Ranking>& rankings) {
  if (rankings.empty()) return "";
  const auto cell = [](const std::optional<double>& figure, bool is_percent) {
    return !figure      ? "all tie"
           : is_percent ? fmt::format("{:.1f}%", *figure)
                        : fmt::format("{:.2f}", *figure);
  };
  std::string lines = fmt::format("\n{:<30} {:>5} {:>17} {:>10} {:>14} {:>10}\n", "ranking", "rows",
                                  "agreement before", "after", "regret before", "after");
  for (const auto& [ladder, rows, agreement, kendall, regret] : rankings)
    lines +=
        fmt::format("{:<30} {:>5} {:>17} {:>10} {:>14} {:>10}\n", ladder, rows, cell(agreement[0], false),
                    cell(agreement[1], false), cell(regret[0], true), cell(regret[1], true));
  return lines;
}

Json json_of(const Rows& rows) {
  const RowErrors before = errors_of(rows, kBefore), after = errors_of(rows, kAfter);
  Json object{{"mean_error_percent", after.mean_percent},
              {"worst_error_percent", after.worst_percent},
              {"mean_error_before_percent", before.mean_percent},
              {"worst_error_before_percent", before.worst_percent}};
  for (const Calibration::Residual& row : rows)
    object["residuals"].push_back({{"name", row.name},
                                   {"measured_us", row.measured_us},
                                   {"simulated_us", row.after_us},
                                   {"error_percent", error_percent(row.after_us, row.measured_us)},
                                   {"before_us", row.before_us},
                                   {"error_before_percent", error_percent(row.before_us, row.measured_us)}});
  return object;
}

std::string comment_of(std::string line) {
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return "# " + line + '\n';
}

}  // namespace

std::string origin_of(const Calibration& calibration) {
  const std::string on = calibration.card.empty() ? "" : " on " + calibration.card;
  switch (calibration.source) {
    case TimeSource::Simulated:
      return fmt::format("Fitted to times that were simulated{}, not measured.", on);
    case TimeSource::StandIn:
      return "Fitted to times that a stand-in made up. They say nothing about hardware.";
    default:
      return on.empty() ? "Fitted to the given times, which are taken as measured."
                        : fmt::format("Fitted to times that were measured{}.", on);
  }
}

std::string l2_doubt_of(const Calibration& calibration) {
  if (!calibration.l2_holds) return "";
  constexpr double kMiB = 1 << 20;
  return fmt::format(
      "L2 holds between {:.1f} and {:.1f} MiB. A kernel that reuses about so much data may fit on the card "
      "and "
      "not in the model, or the reverse, and then be several times off.",
      std::floor(10 * calibration.l2_holds->least / kMiB) / 10,
      std::ceil(10 * calibration.l2_holds->most / kMiB) / 10);
}

std::string doubt_of(const Calibration::Change& change) {
  if (!change.suggested) return "";
  if (change.rivals.empty()) return fmt::format("the rows suggest {}, but too weakly", *change.suggested);
  return fmt::format("{} would explain the rows, but so would a change of {}", *change.suggested,
                     fmt::join(change.rivals, " and "));
}

std::string to_text(const Calibration& calibration) {
  return fmt::format("{}\n\n{}{}{}{}{}", origin_of(calibration), lines_of_changes(calibration),
                     calibration.l2_holds ? l2_doubt_of(calibration) + '\n' : "",
                     lines_of_rows(calibration.residuals, "fitted", calibration.source),
                     lines_of_rows(calibration.held_out, "held-out", calibration.source),
                     lines_of_rankings(calibration.rankings));
}

Json to_json(const Calibration& calibration) {
  Json result{{"version", 1},
              {"chip", calibration.chip.name},
              {"source", kTimeSourceNames[calibration.source]},
              {"noise_percent", calibration.noise_percent},
              {"parameters", Json::array()},
              {"rankings", Json::array()},
              {"warnings", calibration.warnings}};
  if (!calibration.card.empty()) result["card"] = calibration.card;
  if (calibration.card_seconds) result["card_seconds"] = *calibration.card_seconds;
  if (const auto& range = calibration.l2_holds)
    result["l2_holds_bytes"] = {std::llround(range->least), std::llround(range->most)};
  if (!calibration.failure.empty()) result["failure"] = calibration.failure;
  for (const Calibration::Change& change : calibration.changes)
    result["parameters"].push_back({{"key", change.key},
                                    {"before", change.before},
                                    {"after", change.after},
                                    {"matters", change.verdict != Verdict::Unused},
                                    {"verdict", kVerdictNames[change.verdict]},
                                    {"uncertainty_percent", or_null(change.uncertainty_percent)},
                                    {"suggested", or_null(change.suggested)},
                                    {"rivals", change.rivals}});
  for (const auto& [ladder, rows, agreement, kendall, regret] : calibration.rankings)
    result["rankings"].push_back({{"ladder", ladder},
                                  {"rows", rows},
                                  {"agreement_before", or_null(agreement[0])},
                                  {"agreement", or_null(agreement[1])},
                                  {"kendall_tau_before", or_null(kendall[0])},
                                  {"kendall_tau", or_null(kendall[1])},
                                  {"regret_before_percent", or_null(regret[0])},
                                  {"regret_percent", or_null(regret[1])}});
  result.update(json_of(calibration.residuals));
  result["held_out"] = calibration.held_out.empty() ? Json() : json_of(calibration.held_out);
  return result;
}

std::string to_chip_file(const Calibration& calibration) {
  std::string text = comment_of(origin_of(calibration)) + to_toml(calibration.chip);
  text += "\n# Uncertainties of the fitted values, at about 95% confidence.\n";
  for (const Calibration::Change& change : calibration.changes)
    if (change.verdict == Verdict::Fitted)
      text += comment_of(fmt::format("{:<42} {:>7.1f}%", change.key, change.uncertainty_percent.value_or(0)));
  if (calibration.l2_holds) text += comment_of(l2_doubt_of(calibration));
  text += "\n# Residuals of the fit: each row's time, and the model's error.\n";
  for (const Rows* rows : {&calibration.residuals, &calibration.held_out})
    for (const Calibration::Residual& row : *rows)
      text += comment_of(fmt::format("{:<36} {:>12.2f} us {:>+7.1f}%{}", row.name, row.measured_us,
                                     error_percent(row.after_us, row.measured_us),
                                     rows == &calibration.held_out ? "  held out" : ""));
  return text;
}

}  // namespace ptolab::validation
