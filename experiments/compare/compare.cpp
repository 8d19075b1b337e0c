#include "experiments/compare/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "experiments/compare/rank_agreement.h"
#include "support/error.h"

namespace ptolab {
namespace {

/// A pipe that is busy for less than this share of the task has an error that means nothing.
constexpr double kLeastPipeShare = 1e-3;

/// The records of one side that have one name.
struct Group {
  std::string name;
  std::vector<const ResultRecord*> timed;
  std::string failure;
  bool matched = false;

  double median(const auto& figure) const {
    std::vector<double> values;
    for (const ResultRecord* record : timed)
      if (const std::optional<double> value = figure(*record)) values.push_back(*value);
    return values.empty() ? 0 : spread_of(values).median_us;
  }
  double time_us() const {
    return median([](const ResultRecord& record) { return record.time_us; });
  }
  double pipe_us(const std::string& pipe) const {
    return median([&](const ResultRecord& record) {
      return record.pipes_us.contains(pipe) ? std::optional(record.pipes_us.at(pipe)) : std::nullopt;
    });
  }
};

/// Without the folders, which differ between machines.
std::string file_name(const ResultRecord& record) {
  const std::string file = record.detail("file");
  return file.substr(file.find_last_of("/\\") + 1);
}

std::set<std::string> distinct(const std::vector<const ResultRecord*>& records, const auto& property) {
  std::set<std::string> values;
  for (const ResultRecord* record : records) values.emplace(property(*record));
  values.erase("");
  return values;
}

std::vector<const ResultRecord*> all_of(const ResultSet& results) {
  std::vector<const ResultRecord*> records;
  for (const ResultRecord& record : results.records) records.push_back(&record);
  return records;
}

std::string whole_file(const ResultRecord& record) { return record.detail("file"); }

/// What tells unnamed rows of rival files apart: nothing, the files' names, or their paths.
enum class FileKey : uint8_t { None, Name, Path };

FileKey file_key_for(const ResultSet& results) {
  const size_t paths = distinct(all_of(results), whole_file).size();
  return paths < 2                                              ? FileKey::None
         : distinct(all_of(results), file_name).size() == paths ? FileKey::Name
                                                                : FileKey::Path;
}

class Side {
 public:
  Side(const ResultSet& results, FileKey file_key, const Side* other = nullptr) {
    for (const ResultRecord& record : results.records) {
      std::string name = record.label();
      if (record.name.empty() && file_key != FileKey::None)
        name = fmt::format("{} {}", file_key == FileKey::Name ? file_name(record) : whole_file(record), name);
      if (other != nullptr) name = other->own_name(name, record);
      const auto [place, added] = places_.try_emplace(name, groups.size());
      if (added) groups.push_back({name});
      Group& group = groups[place->second];
      if (record.time_us.value_or(0) > 0)
        group.timed.push_back(&record);
      else
        group.failure = record.failure.empty() ? "it has no time" : record.failure;
      for (const std::string& alias : aliases_of(record))
        if (!alias.empty()) aliases_.emplace(alias, name);
    }
  }

  Group* find(const std::string& name) {
    const auto found = places_.find(name);
    return found == places_.end() ? nullptr : &groups[found->second];
  }

  std::vector<Group> groups;

 private:
  static std::array<std::string, 2> aliases_of(const ResultRecord& record) {
    return {record.detail("tiling"), record.detail("symbol")};
  }

  /// What this side calls a row of the other, which may name it by its tiling or its kernel function.
  std::string own_name(const std::string& name, const ResultRecord& record) const {
    if (places_.contains(name)) return name;
    // A profiler adds the core type to a mixed kernel's name.
    for (const std::string& alias :
         {name, name.substr(0, name.rfind("_mix_ai")), record.detail("tiling"), record.detail("symbol")}) {
      if (aliases_.contains(alias)) return aliases_.at(alias);
      if (!alias.empty() && places_.contains(alias)) return alias;
    }
    return name;
  }

  std::map<std::string, size_t> places_;
  std::map<std::string, std::string> aliases_;
};

std::string sources_of(const std::vector<const ResultRecord*>& records) {
  return fmt::to_string(fmt::join(
      distinct(records, [](const ResultRecord& each) { return source_name(each.source); }), " and "));
}

void note_differences(const Group& simulated, const Group& measured, std::set<std::string>& notes) {
  for (const Group* group : {&simulated, &measured})
    if (const size_t shapes =
            distinct(group->timed, [](const ResultRecord& each) { return each.detail("shapes"); }).size();
        shapes > 1)
      notes.insert(fmt::format("the rows called '{}' have {} different input shapes, and share one median",
                               group->name, shapes));
  for (const char* key : {"chip", "l2", "arguments"}) {
    const std::string ours = simulated.timed[0]->detail(key), theirs = measured.timed[0]->detail(key);
    if (!ours.empty() && !theirs.empty() && ours != theirs)
      notes.insert(
          fmt::format("the sides differ in {}: '{}' is simulated, and '{}' measured", key, ours, theirs));
  }
}

ComparedRow row_of(const Group& simulated, const Group& measured) {
  ComparedRow row{simulated.name,
                  {simulated.time_us(), measured.time_us()},
                  {},
                  static_cast<int>(measured.timed.size()),
                  *simulated.timed[0],
                  *measured.timed[0]};
  for (auto& [pipe, busy] : row.measured.pipes_us) {
    busy = measured.pipe_us(pipe);
    if (row.simulated.pipes_us.contains(pipe) && busy > kLeastPipeShare * row.time.measured_us)
      row.pipes[pipe] = {simulated.pipe_us(pipe), busy};
  }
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

/// The rows are in the order of the simulated file, which breaks ties as a tuner would.
void summarise(ResultComparison& comparison, int topn) {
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

  comparison.topn = std::min(topn, static_cast<int>(rows.size()));
  std::ranges::sort(measured);
  std::ranges::stable_sort(rows, {}, [](const ComparedRow& row) { return row.time.simulated_us; });
  const auto found = std::count_if(rows.begin(), rows.begin() + comparison.topn, [&](const ComparedRow& row) {
    return row.time.measured_us <= measured[comparison.topn - 1];
  });
  comparison.recall = static_cast<double>(found) / comparison.topn;
  comparison.pick = rows[0].name;
  comparison.regret_percent = 100 * (rows[0].time.measured_us / measured[0] - 1);
  std::ranges::stable_sort(rows, {}, [](const ComparedRow& row) { return row.time.measured_us; });
  comparison.best = rows[0].name;
}

void note_better_pick(const Side& simulated, const std::string& only, ResultComparison& comparison) {
  const auto pick = std::ranges::find(comparison.rows, comparison.pick, &ComparedRow::name);
  const auto faster = std::ranges::count_if(simulated.groups, [&](const Group& group) {
    return !group.timed.empty() && group.name.find(only) != std::string::npos &&
           group.time_us() < pick->time.simulated_us;
  });
  if (faster > 0)
    comparison.notes.push_back(fmt::format(
        "{} row(s) that the simulator ranks ahead of its pick have no measured time, and count in no figure",
        faster));
}

}  // namespace

ResultComparison compare_results(const ResultSet& simulated, const ResultSet& measured,
                                 const CompareOptions& options) {
  if (options.topn < 1) fail("--topn must be at least 1, but is {}", options.topn);
  for (const ResultSet* side : {&simulated, &measured})
    if (side->records.empty()) fail("{}", side->notes.empty() ? side->path + " has no rows" : side->notes[0]);
  const FileKey file_key = std::max(file_key_for(simulated), file_key_for(measured));
  Side ours(simulated, file_key), theirs(measured, file_key, &ours);
  const auto wanted = [&](const Group& group) { return group.name.find(options.only) != std::string::npos; };

  ResultComparison comparison{simulated.path, measured.path};
  std::set<std::string> notes;
  std::vector<const ResultRecord*> our_records, their_records;
  for (const Group& group : ours.groups) {
    if (!wanted(group)) continue;
    Group* other = theirs.find(group.name);
    if (group.timed.empty()) {
      // A candidate that neither side could run is no disagreement.
      if (other != nullptr) other->matched = other->timed.empty();
      if (other != nullptr) other->failure = "not simulated: " + group.failure;
      continue;
    }
    if (other != nullptr) other->matched = true;
    if (other == nullptr || other->timed.empty()) {
      comparison.only_simulated.push_back({group.name, other == nullptr ? "not measured" : other->failure});
      continue;
    }
    comparison.rows.push_back(row_of(group, *other));
    note_differences(group, *other, notes);
    our_records.insert(our_records.end(), group.timed.begin(), group.timed.end());
    their_records.insert(their_records.end(), other->timed.begin(), other->timed.end());
  }
  for (const Group& group : theirs.groups)
    if (wanted(group) && !group.matched)
      comparison.only_measured.push_back(
          {group.name, group.failure.empty() ? "not simulated" : group.failure});
  if (comparison.rows.empty())
    fail("no row{} has a time in both files; the first of {} is '{}', and the first of {} is '{}'",
         options.only.empty() ? "" : fmt::format(" with '{}' in its name", options.only), simulated.path,
         ours.groups[0].name, measured.path, theirs.groups[0].name);

  comparison.simulated_source = sources_of(our_records);
  comparison.measured_source = sources_of(their_records);
  if (comparison.simulated_source == "measured" && comparison.measured_source == "simulated")
    fail("{} is measured and {} is simulated; give the simulated results first", simulated.path,
         measured.path);
  summarise(comparison, options.topn);
  for (const ResultSet* side : {&simulated, &measured}) notes.insert(side->notes.begin(), side->notes.end());
  comparison.notes.assign(notes.begin(), notes.end());
  note_better_pick(ours, options.only, comparison);
  return comparison;
}

std::vector<std::string> missed_thresholds(const ResultComparison& comparison,
                                           const CompareThresholds& thresholds) {
  std::vector<std::string> missed;
  const auto at_most = [&](std::string_view what, double value, std::optional<double> most,
                           std::string_view unit) {
    if (most && value > *most)
      missed.push_back(fmt::format("{0} is {1:.4g}{3}, above {2}{3}", what, value, *most, unit));
  };
  const auto at_least = [&](std::string_view what, std::optional<double> value, std::optional<double> least) {
    if (least && *least > 1) fail("{} is at most 1, so it cannot reach {}", what, *least);
    if (least && !value) missed.push_back(fmt::format("{} needs two different times on each side", what));
    if (least && value && *value < *least)
      missed.push_back(fmt::format("{} is {:.4g}, below {}", what, *value, *least));
  };
  at_most("the mean error", comparison.errors.mean_percent, thresholds.max_mean_error, "%");
  at_most(fmt::format("the error of '{}'", comparison.errors.worst), comparison.errors.worst_percent,
          thresholds.max_error, "%");
  at_most("the regret", comparison.regret_percent, thresholds.max_regret, "%");
  at_most("the number of unmatched rows",
          static_cast<double>(comparison.only_simulated.size() + comparison.only_measured.size()),
          thresholds.max_unmatched, "");
  at_least("Kendall's tau", comparison.kendall, thresholds.min_kendall);
  at_least("Spearman's rho", comparison.spearman, thresholds.min_spearman);
  at_least(fmt::format("the top-{} recall", comparison.topn), comparison.recall, thresholds.min_recall);
  return missed;
}

}  // namespace ptolab
