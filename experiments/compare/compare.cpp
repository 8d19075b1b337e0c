#include "experiments/compare/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "experiments/compare/join.h"
#include "experiments/compare/noise.h"
#include "experiments/compare/rank_agreement.h"
#include "hw/results/launch_facts.h"
#include "hw/results/profiled_pipes.h"
#include "models/chip.h"
#include "models/chip/chip_file.h"
#include "support/error.h"

namespace ptolab {
namespace {

/// A pipe that is busy for less than this share of the task has an error that means nothing.
constexpr double kLeastPipeShare = 1e-3;

TimeSpread spread_among(const Launches& launches) {
  std::vector<double> times;
  for (const ResultRecord* record : launches.timed) times.push_back(record->time_us.value());
  TimeSpread spread = spread_of(times);
  const std::map<std::string, double>& stated = launches.timed[0]->figures;
  if (times.size() > 1 || !stated.contains("samples") || !stated.contains("q1_us") ||
      !stated.contains("q3_us"))
    return spread;
  const double samples = stated.at("samples"), q1_us = stated.at("q1_us"), q3_us = stated.at("q3_us");
  if (!(samples >= 1 && samples <= 1e9 && q1_us >= 0 && q1_us <= q3_us))
    fail("'{}' needs samples from 1 to 10^9 and quartiles with 0 <= q1_us <= q3_us, but has {}, {} and {}",
         launches.timed[0]->label(), samples, q1_us, q3_us);
  return {static_cast<int>(samples), q1_us, q1_us, spread.median_us, q3_us, q3_us};
}

double median_us(const Launches& launches) { return spread_among(launches).median_us; }

std::string sources_of(const std::vector<const ResultRecord*>& records) {
  std::set<std::string_view> sources;
  for (const ResultRecord* record : records) sources.insert(source_name(record->source));
  return fmt::to_string(fmt::join(sources, " and "));
}

const std::vector<Chip>& shipped_chips() {
  static const std::vector<Chip> kChips = [] {
    std::vector<Chip> chips;
    for (const std::string& name : shipped_chip_names()) chips.push_back(load_chip(name));
    return chips;
  }();
  return kChips;
}

/// How many blocks the busiest core ran in `record`, if it or the other side's record shows that.
std::optional<double> waves_of(const ResultRecord& record, const ResultRecord& other) {
  if (other.figures.contains("waves")) return other.figures.at("waves");
  const ResultRecord& counted = record.figures.contains("blocks") ? record : other;
  if (!counted.figures.contains("blocks")) return std::nullopt;
  const std::string chip_name = launch_facts(record.details.contains("chip") ? record : other)["chip"];
  const bool is_shipped = std::ranges::count(shipped_chips(), chip_name, &Chip::name) > 0;
  // Without the chip, it is known only if all chips agree.
  std::set<double> counts;
  for (const Chip& chip : shipped_chips())
    if (!is_shipped || chip.name == chip_name)
      counts.insert(Waves(counted.figures.at("blocks"),
                          record.figures.contains("cube_us") ? chip.cube_cores : 0, chip.vector_cores)
                        .count);
  return counts.size() == 1 ? std::optional(*counts.begin()) : std::nullopt;
}

/// The first of a side's records, with the medians of all for its pipes.
ResultRecord typical_of(const Launches& launches, const ResultRecord& other, std::set<std::string>& notes) {
  std::map<std::string, std::vector<double>> pipes;
  for (const ResultRecord* record : launches.timed) {
    const std::optional<double> waves =
        record->detail("pipes_of") == kOneBlock ? waves_of(*record, other) : 1;
    if (!waves) {
      notes.insert(
          fmt::format("the pipes of '{}' are not compared: their times are of one block, and neither file "
                      "names a shipped chip to tell how many blocks a core ran",
                      record->label()));
      continue;
    }
    for (const auto& [pipe, busy] : record->pipes_us) pipes[pipe].push_back(busy * *waves);
  }
  ResultRecord typical = *launches.timed[0];
  typical.pipes_us.clear();
  typical.details.erase("pipes_of");
  for (const auto& [pipe, times] : pipes) typical.pipes_us[pipe] = spread_of(times).median_us;
  return typical;
}

ComparedRow row_of(const JoinedRow& joined, std::set<std::string>& notes) {
  ComparedRow row{joined.name,
                  {median_us(joined.simulated), median_us(joined.measured)},
                  {},
                  static_cast<int>(joined.measured.timed.size()),
                  typical_of(joined.simulated, *joined.measured.timed[0], notes),
                  typical_of(joined.measured, *joined.simulated.timed[0], notes),
                  spread_among(joined.measured)};
  if (row.simulated.detail("l2") == "cold" && row.measured.detail("l2") == "dirty")
    notes.insert(
        "the simulator's L2 was cold, but the card's was dirty; simulate again with --l2 dirty to compare "
        "like with like");
  for (const auto& [pipe, busy] : row.measured.pipes_us)
    if (row.simulated.pipes_us.contains(pipe) && busy > kLeastPipeShare * row.time.measured_us)
      row.pipes[pipe] = {row.simulated.pipes_us.at(pipe), busy};
  return row;
}

void add(ErrorFigures& figures, const TimePair& pair, const std::string& name) {
  const double error = pair.error_percent();
  ++figures.count;
  figures.mean_percent += (std::abs(error) - figures.mean_percent) / figures.count;
  figures.bias_percent += (error - figures.bias_percent) / figures.count;
  if (figures.count > 1 && std::abs(error) <= figures.worst_percent) return;
  figures.worst_percent = std::abs(error);
  figures.worst = name;
}

void summarise(ResultComparison& comparison) {
  std::vector<ComparedRow>& rows = comparison.rows;
  std::vector<double> simulated, measured;
  for (const ComparedRow& row : rows) {
    add(comparison.errors, row.time, row.name);
    for (const auto& [pipe, pair] : row.pipes) add(comparison.pipe_errors[pipe], pair, row.name);
    simulated.push_back(row.time.simulated_us);
    measured.push_back(row.time.measured_us);
  }
  comparison.kendall = kendall_tau(simulated, measured);
  comparison.spearman = spearman_rho(simulated, measured);
  std::ranges::stable_sort(rows, {}, [](const ComparedRow& row) {
    return std::pair(row.time.measured_us, row.time.simulated_us);
  });
  comparison.best = rows[0].name;
}

/// The simulator picks among all its rows, measured or not. Its file's order breaks ties, as a tuner's would.
void judge_picks(const std::vector<JoinedRow>& joined, int topn, ResultComparison& comparison) {
  std::multimap<double, const JoinedRow*> ranking;
  for (const JoinedRow& row : joined)
    if (!row.simulated.timed.empty()) ranking.emplace(median_us(row.simulated), &row);
  const std::vector<ComparedRow>& rows = comparison.rows;
  // The measured times of the first `count`, if they have them and could have lost to another row.
  const auto measured_first = [&](size_t count, std::string& why_not) {
    std::vector<double> times;
    for (auto entry = ranking.begin(); times.size() < count && why_not.empty(); ++entry) {
      if (entry->second->measured.timed.empty())
        why_not = fmt::format("'{}', which the simulator ranks at {}, has no measured time",
                              entry->second->name, times.size() + 1);
      else
        times.push_back(median_us(entry->second->measured));
    }
    if (why_not.empty() && rows.size() == count && ranking.size() > count)
      why_not = fmt::format("no row but the simulator's first {} has a measured time", count);
    return why_not.empty() ? std::optional(times) : std::nullopt;
  };

  comparison.pick = ranking.begin()->second->name;
  if (const auto times = measured_first(1, comparison.why_no_regret))
    comparison.regret_percent = 100 * (times->front() / rows[0].time.measured_us - 1);
  comparison.topn = static_cast<int>(std::min<size_t>(topn, ranking.size()));
  if (const auto times = measured_first(comparison.topn, comparison.why_no_recall)) {
    const double slowest = rows[comparison.topn - 1].time.measured_us;
    const auto found = std::ranges::count_if(*times, [&](double time) { return time <= slowest; });
    comparison.recall = static_cast<double>(found) / comparison.topn;
  }
}

}  // namespace

ResultComparison compare_results(const ResultSet& simulated, const ResultSet& measured,
                                 const CompareOptions& options) {
  if (options.topn < 1) fail("--topn must be at least 1, but is {}", options.topn);
  if (options.noise_percent && !(*options.noise_percent >= 0 && *options.noise_percent <= 100))
    fail("--noise must be from 0 to 100 per cent, but is {}", *options.noise_percent);
  for (const ResultSet* side : {&simulated, &measured})
    if (side->records.empty()) fail("{}", side->notes.empty() ? side->path + " has no rows" : side->notes[0]);
  const std::vector<JoinedRow> joined = join_results(simulated, measured, options.only);

  ResultComparison comparison{simulated.path, measured.path};
  std::set<std::string> notes;
  std::vector<const ResultRecord*> our_records, their_records;
  for (const JoinedRow& row : joined) {
    const auto& [name, ours, theirs, unlike] = row;
    if (comparison.unlike.empty()) comparison.unlike = unlike;
    if (!ours.timed.empty() && !theirs.timed.empty()) {
      comparison.rows.push_back(row_of(row, notes));
      our_records.push_back(ours.timed[0]);
      their_records.push_back(theirs.timed[0]);
    } else if (!ours.timed.empty()) {
      comparison.only_simulated.push_back({name, !theirs.empty()  ? theirs.failure
                                                 : unlike.empty() ? "not measured"
                                                                  : unlike});
    } else if (ours.empty()) {
      comparison.only_measured.push_back({name, theirs.failure.empty() ? "not simulated" : theirs.failure});
    } else if (!theirs.timed.empty()) {  // A candidate that neither side could run is no disagreement.
      comparison.only_measured.push_back({name, "not simulated: " + ours.failure});
    }
  }
  if (comparison.rows.empty() && !comparison.unlike.empty())
    fail("{} and {} have no launch in common: {}", simulated.path, measured.path, comparison.unlike);
  if (comparison.rows.empty())
    fail("no row{} has a time in both files; the first of {} is '{}', and the first of {} is '{}'",
         options.only.empty() ? "" : fmt::format(" with '{}' in its name", options.only), simulated.path,
         simulated.records[0].label(), measured.path, measured.records[0].label());

  comparison.simulated_source = sources_of(our_records);
  comparison.measured_source = sources_of(their_records);
  if (comparison.simulated_source == "measured" && comparison.measured_source == "simulated")
    fail("{} is measured and {} is simulated; give the simulated results first", simulated.path,
         measured.path);
  summarise(comparison);
  judge_picks(joined, options.topn, comparison);
  judge_ranking(comparison, options.noise_percent);
  for (const ResultSet* side : {&simulated, &measured}) notes.insert(side->notes.begin(), side->notes.end());
  comparison.notes.assign(notes.begin(), notes.end());
  return comparison;
}

std::vector<std::string> missed_thresholds(const ResultComparison& comparison,
                                           const CompareThresholds& thresholds) {
  std::vector<std::string> missed;
  const auto can_judge = [&](std::string_view what, std::optional<double> value, std::string_view why_not) {
    if (value && comparison.unlike.empty()) return true;
    missed.push_back(fmt::format("{} cannot be judged: {}", what, value ? comparison.unlike : why_not));
    return false;
  };
  const auto at_most = [&](std::string_view what, std::optional<double> value, std::optional<double> most,
                           std::string_view why_not = {}) {
    if (most && can_judge(what, value, why_not) && !(value <= most))
      missed.push_back(fmt::format("{} is {:.4g}%, above {}%", what, value.value(), *most));
  };
  const auto at_least = [&](std::string_view what, std::optional<double> value, std::optional<double> least,
                            std::string_view why_not) {
    if (least > 1.0) fail("{} is at most 1, so it cannot reach {}", what, least.value());
    if (least && can_judge(what, value, why_not) && !(value >= least))
      missed.push_back(fmt::format("{} is {:.4g}, below {}", what, value.value(), *least));
  };
  at_most("the mean error", comparison.errors.mean_percent, thresholds.max_mean_error);
  at_most(fmt::format("the error of '{}'", comparison.errors.worst), comparison.errors.worst_percent,
          thresholds.max_error);
  at_most("the regret", comparison.regret_percent, thresholds.max_regret, comparison.why_no_regret);
  const size_t unmatched = comparison.only_simulated.size() + comparison.only_measured.size();
  if (thresholds.max_unmatched && std::cmp_greater(unmatched, *thresholds.max_unmatched))
    missed.push_back(
        fmt::format("the number of unmatched rows is {}, above {}", unmatched, *thresholds.max_unmatched));
  constexpr std::string_view kWhyNoRank = "it needs two different times on each side";
  at_least("the rank agreement", comparison.ranking.agreement, thresholds.min_agreement,
           "no two measured times differ by more than noise");
  at_least("Kendall's tau", comparison.kendall, thresholds.min_kendall, kWhyNoRank);
  at_least("Spearman's rho", comparison.spearman, thresholds.min_spearman, kWhyNoRank);
  at_least(fmt::format("the top-{} recall", comparison.topn), comparison.recall, thresholds.min_recall,
           comparison.why_no_recall);
  return missed;
}

}  // namespace ptolab
