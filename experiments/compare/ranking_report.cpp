#include "experiments/compare/ranking_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "support/json_or_null.h"

namespace ptolab {
namespace {

constexpr size_t kMostPairsShown = 5, kMostValuesShown = 12;

std::string noise_text(const Ranking& ranking) {
  constexpr std::array kOrigins{"from the repeated launches", "as given",
                                "assumed, since too few launches are repeated (--noise sets it)"};
  return fmt::format("noise: {:.2g}% of a launch's time, {}\n", ranking.noise.percent,
                     kOrigins[static_cast<size_t>(ranking.noise.source)]);
}

std::string order_text(const ResultComparison& comparison) {
  const Ranking& ranking = comparison.ranking;
  if (ranking.pairs == 0) return "the data cannot rank: there is only one row\n";
  if (!ranking.agreement)
    return fmt::format(
        "the data cannot rank: all {} rows tie, since noise can make gaps of {:.1f}%; {}\n",
        comparison.rows.size(), ranking.tie_percent,
        ranking.launches_needed && ranking.launches_needed > comparison.rows[0].spread.samples &&
                ranking.mispriced.empty()
            ? fmt::format("about {} launches of each would tell the simulator's fastest from its slowest",
                          *ranking.launches_needed)
            : "measure more launches, or variants that differ more");
  const int64_t apart = ranking.pairs - ranking.tied_pairs;
  std::string text = fmt::format(
      "rank agreement {:.3f}: the simulator has {} of {} pairs in order; {} more tie, with gaps below about "
      "{:.1f}%\n",
      *ranking.agreement, apart - ranking.reversed_pairs, apart, ranking.tied_pairs, ranking.tie_percent);
  const size_t shown = std::min(ranking.reversed.size(), kMostPairsShown);
  for (const ReversedPair& pair : std::span(ranking.reversed).first(shown))
    text += fmt::format("  {:.1f}% slower (simulated {:+.1f}%): {}\n    than {}\n", pair.measured_percent,
                        pair.simulated_percent, pair.slower, pair.faster);
  if (std::cmp_greater(ranking.reversed_pairs, shown))
    text += fmt::format("  and {} more\n", ranking.reversed_pairs - static_cast<int64_t>(shown));
  return text;
}

std::string choice_text(std::string_view claim, const MispricedChoice& choice) {
  std::string text = fmt::format("{} {}, which explains {:.0f}% of the errors' variance", claim, choice.kind,
                                 choice.explained_percent);
  if (!choice.or_kinds.empty())
    text += fmt::format("; these rows cannot tell that from {}", fmt::join(choice.or_kinds, " or "));
  text += '\n';
  const size_t shown = std::min(choice.values.size(), kMostValuesShown);
  for (const ValueError& each : std::span(choice.values).first(shown))
    text += fmt::format(
        "  error {:>+6.1f}% ({:+.1f} to {:+.1f}) in {} row(s) with {}\n", each.error_percent,
        each.interval_percent[0], each.interval_percent[1], each.count,
        each.value.find('=') == std::string::npos ? choice.choice + "=" + each.value : each.value);
  if (choice.values.size() > shown)
    text += fmt::format("  and {} more, which --json lists\n", choice.values.size() - shown);
  return text;
}

std::string common_text(const CommonError& error) {
  return fmt::format(
      "short and long rows have different errors, as a wrong launch cost or bandwidth would give\n"
      "  whatever its choices, a row takes about {}its simulated time {} {:.3g} us{}\n",
      error.factor == 1 ? "" : fmt::format("{:.2f} times ", error.factor),
      error.offset_us < 0 ? "less" : "plus", std::abs(error.offset_us),
      error.floor_us ? fmt::format(", but at least {:.3g} us", *error.floor_us) : "");
}

std::string pick_text(const ResultComparison& comparison) {
  if (!comparison.regret_percent) return fmt::format("regret undefined: {}\n", comparison.why_no_regret);
  const auto pick = std::ranges::find(comparison.rows, comparison.pick, &ComparedRow::name);
  const Confidence ends = comparison.ranking.regret_percent.value_or(Confidence());
  return fmt::format("regret {:.1f}% ({:.1f} to {:.1f}): the simulator picks {}; {}\n",
                     *comparison.regret_percent, ends[0], ends[1], comparison.pick,
                     comparison.best == comparison.pick ? "the best is the same"
                     : pick != comparison.rows.end() && pick->ties_with_best
                         ? "that ties with the best, " + comparison.best
                         : "the best is " + comparison.best);
}

nlohmann::ordered_json common_json(const std::optional<CommonError>& error) {
  if (!error) return {};
  return {{"factor", error->factor}, {"offset_us", error->offset_us}, {"floor_us", or_null(error->floor_us)}};
}

nlohmann::ordered_json choice_json(const MispricedChoice& choice) {
  nlohmann::ordered_json values = nlohmann::ordered_json::array();
  for (const ValueError& each : choice.values)
    values.push_back({{"value", each.value},
                      {"count", each.count},
                      {"error_percent", each.error_percent},
                      {"interval_percent", each.interval_percent}});
  return {{"kind", choice.kind},
          {"choice", choice.choice},
          {"or_kinds", choice.or_kinds},
          {"explained_percent", choice.explained_percent},
          {"values", values}};
}

}  // namespace

std::string ranking_text(const ResultComparison& comparison) {
  const Ranking& ranking = comparison.ranking;
  std::string text = noise_text(ranking) + order_text(comparison);
  for (const MispricedChoice& choice : ranking.mispriced)
    text += choice_text(
        comparison.is_of_operators ? "the error depends on the operator's" : "the model misprices", choice);
  if (ranking.follows_time) text += common_text(*ranking.follows_time);
  if (ranking.unexplained_percent)
    text += fmt::format("the errors {}vary by {:.1f}% between rows, which is more than noise\n",
                        ranking.mispriced.empty() && !ranking.follows_time ? "" : "that are left ",
                        *ranking.unexplained_percent);
  if (ranking.suspect)
    text += choice_text("no choice is clearly the cause; the nearest is", *ranking.suspect);
  if (!comparison.is_of_operators) text += pick_text(comparison);
  if (comparison.kendall && comparison.spearman && ranking.kendall)
    text += fmt::format(
        "counting every gap, even within noise: Kendall's tau {:.3f} ({:.2f} to {:.2f}), Spearman's rho "
        "{:.3f}{}\n",
        *comparison.kendall, (*ranking.kendall)[0], (*ranking.kendall)[1], *comparison.spearman,
        comparison.recall && !comparison.is_of_operators
            ? fmt::format(", top-{} recall {:.2f}", comparison.topn, *comparison.recall)
            : "");
  constexpr std::array kVerdicts{"no disagreement in order beyond noise", "the model disagrees beyond noise",
                                 "the data cannot rank"};
  return text + fmt::format("verdict: {}\n", kVerdicts[static_cast<size_t>(ranking.verdict)]);
}

void add_ranking_to_json(const ResultComparison& comparison, nlohmann::ordered_json& object) {
  const Ranking& ranking = comparison.ranking;
  nlohmann::ordered_json reversed = nlohmann::ordered_json::array(), mispriced = reversed;
  for (const ReversedPair& pair : ranking.reversed)
    reversed.push_back({{"faster", pair.faster},
                        {"slower", pair.slower},
                        {"measured_percent", pair.measured_percent},
                        {"simulated_percent", pair.simulated_percent}});
  for (const MispricedChoice& choice : ranking.mispriced) mispriced.push_back(choice_json(choice));
  object.update({{"verdict", kRankVerdictNames[ranking.verdict]},
                 {"noise_percent", ranking.noise.percent},
                 {"noise_source", kNoiseSourceNames[ranking.noise.source]},
                 {"tie_percent", ranking.tie_percent},
                 {"rank_agreement", or_null(ranking.agreement)},
                 {"pairs", ranking.pairs},
                 {"tied_pairs", ranking.tied_pairs},
                 {"reversed_pairs", ranking.reversed_pairs},
                 {"launches_needed", or_null(ranking.launches_needed)},
                 {"disagreements", reversed},
                 {"mispriced", mispriced},
                 {"follows_time", ranking.follows_time.has_value()},
                 {"common_error", common_json(ranking.follows_time)},
                 {"unexplained_percent", or_null(ranking.unexplained_percent)},
                 {"suspect", ranking.suspect ? choice_json(*ranking.suspect) : nlohmann::ordered_json()},
                 {"intervals",
                  {{"mean_error_percent", ranking.mean_error_percent},
                   {"bias_percent", ranking.bias_percent},
                   {"kendall_tau", or_null(ranking.kendall)},
                   {"regret_percent", or_null(ranking.regret_percent)}}}});
}

}  // namespace ptolab
