#include "hw/results/result_record.h"

#include <algorithm>

#include "hw/results/launch_facts.h"
#include "hw/results/readers.h"

namespace ptolab {
namespace {

/// Those of `keys` that any record has in `member`.
template <class Keys, class Member>
std::vector<std::string> used(const ResultSet& results, const Keys& keys, Member member) {
  std::vector<std::string> found;
  for (const std::string_view name : keys) {
    const std::string key(name);
    if (std::ranges::any_of(results.records,
                            [&](const ResultRecord& each) { return (each.*member).contains(key); }))
      found.push_back(key);
  }
  return found;
}

std::string cell(const std::map<std::string, double>& numbers, const std::string& key) {
  const auto found = numbers.find(key);
  return found == numbers.end() ? "," : fmt::format(",{}", found->second);
}

std::string busiest_pipe(const ResultRecord& record) {
  const bool has_times = !record.pipes_us.empty();
  const std::map<std::string, double>& pipes = has_times ? record.pipes_us : record.pipe_ratios;
  const auto busiest = std::ranges::max_element(pipes, {}, [](const auto& pipe) { return pipe.second; });
  if (busiest == pipes.end()) return "";
  return has_times ? busiest->first : fmt::format("{} {:.0f}%", busiest->first, 100 * busiest->second);
}

}  // namespace

std::string ResultRecord::detail(const std::string& key) const {
  const auto found = details.find(key);
  return found == details.end() ? "" : found->second;
}

std::string ResultRecord::label() const { return name.empty() ? to_string(choices) : name; }

void ResultRecord::set_spread(const TimeSpread& spread) {
  time_us = spread.median_us;
  figures["samples"] = spread.samples;
  figures["min_us"] = spread.min_us;
  figures["q1_us"] = spread.q1_us;
  figures["q3_us"] = spread.q3_us;
  figures["max_us"] = spread.max_us;
}

void ResultRecord::set_conditions(RunConditions conditions) {
  details["launch"] = kLaunchModeNames[conditions.launch];
  details["l2"] = kL2StateNames[conditions.l2];
}

void restate_early_card_times(ResultSet& results, bool is_of_run_or_tune) {
  std::set<std::string> notes;
  for (ResultRecord& record : results.records) {
    const std::string l2 = record.detail("l2");
    const bool is_of_search = record.details.contains("card") && record.details.contains("tiling");
    if (!(is_of_run_or_tune || is_of_search) ||
        record.source.value_or(TimeSource::Simulated) == TimeSource::Simulated ||
        record.details.contains("launch") || (l2 != "cold" && l2 != "warm"))
      continue;
    record.set_conditions(conditions_of_early_card_time(l2 == "warm"));
    notes.insert(fmt::format("{} names no launch mode, so its card's '{}' was --launch {} --l2 {}",
                             results.path, l2, record.detail("launch"), record.detail("l2")));
  }
  results.notes.insert(results.notes.end(), notes.begin(), notes.end());
}

std::string_view source_name(const std::optional<TimeSource>& source) {
  return source ? kTimeSourceNames[*source] : "unstated";
}

KnobSettings parse_choices(std::string_view words) {
  KnobSettings choices;
  std::string* value = nullptr;
  for (size_t at = 0; (at = words.find_first_not_of(' ', at)) != std::string_view::npos;) {
    const std::string_view word = words.substr(at, words.find(' ', at) - at);
    const size_t equals = word.find('=');
    if (equals != std::string_view::npos)
      *(value = &choices[std::string(word.substr(0, equals))]) = word.substr(equals + 1);
    else if (value != nullptr)
      value->append(" ").append(word);  // A generator's parameter may have spaces.
    else
      fail("a choice must be NAME=VALUE, but is '{}'", word);
    at += word.size();
  }
  return choices;
}

std::string to_csv(const ResultSet& results) {
  const std::vector<std::string> pipes = used(results, kRecordPipes, &ResultRecord::pipes_us);
  const std::vector<std::string> ratios = used(results, kRecordPipes, &ResultRecord::pipe_ratios);
  const std::vector<std::string> figures = used(results, kRecordFigures, &ResultRecord::figures);
  const std::vector<std::string> details = used(results, kRecordDetails, &ResultRecord::details);
  std::string csv = "format_version,name,choices,time_us,source,failure";
  for (const std::string& pipe : pipes) csv += "," + pipe + "_us";
  for (const std::string& pipe : ratios) csv += "," + pipe + "_ratio";
  for (const std::string& figure : figures) csv += "," + figure;
  for (const std::string& detail : details) csv += "," + detail;
  csv += '\n';
  for (const ResultRecord& record : results.records) {
    csv += fmt::format("{},{},{},{},{},{}", kRecordsVersion, csv_quoted(record.name),
                       csv_quoted(to_string(record.choices)),
                       record.time_us ? fmt::format("{}", *record.time_us) : "", source_name(record.source),
                       csv_quoted(record.failure));
    for (const std::string& pipe : pipes) csv += cell(record.pipes_us, pipe);
    for (const std::string& pipe : ratios) csv += cell(record.pipe_ratios, pipe);
    for (const std::string& figure : figures) csv += cell(record.figures, figure);
    for (const std::string& detail : details) csv += "," + csv_quoted(record.detail(detail));
    csv += '\n';
  }
  return csv;
}

std::string to_text(const CardReport& report, TimeSource source, bool checked) {
  const TimeSpread& spread = report.spread;
  return fmt::format(
      "{:.3f} us {} on {}: the median of {}, with quartiles {:.3f} and {:.3f}, from {:.3f} to {:.3f}\n"
      "{:.3f} us simulated ({:+.1f}%); {}\n{}",
      spread.median_us, kTimeSourceNames[source], report.card, spread.samples, spread.q1_us, spread.q3_us,
      spread.min_us, spread.max_us, report.simulated_us, 100 * (report.simulated_us / spread.median_us - 1),
      checked ? "the outputs agree with the simulator's" : "not checked",
      source == TimeSource::StandIn ? kStandInWarning : "");
}

std::string to_text(const ResultSet& results) {
  struct Group {
    const ResultRecord* first;
    const LaunchFacts* facts;
    std::vector<double> times_us;
    double total_us = 0;
    std::string busiest_pipe;
  };
  std::vector<Group> groups;
  std::map<std::pair<std::string, LaunchFacts>, size_t> places;
  // Those of one name and input shapes, which a line would not tell apart.
  std::map<std::pair<std::string, std::string>, std::vector<const LaunchFacts*>> namesakes;
  for (const ResultRecord& record : results.records) {
    if (!record.time_us) continue;
    const auto [place, added] = places.try_emplace({record.label(), all_facts(record)}, groups.size());
    if (added) {
      groups.push_back({&record, &place->first.second});
      namesakes[{record.label(), record.detail("shapes")}].push_back(groups.back().facts);
    }
    Group& group = groups[place->second];
    group.times_us.push_back(*record.time_us);
    group.total_us += *record.time_us;
    if (group.busiest_pipe.empty()) group.busiest_pipe = busiest_pipe(record);
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::total_us);
  std::map<std::pair<std::string, std::string>, std::set<std::string>> telling;
  for (const auto& [name, facts] : namesakes) telling[name] = differing_facts(facts);

  std::string text = fmt::format("{} record(s) in {}\n", results.records.size(), results.path);
  if (groups.empty()) return text;
  text += "count   median_us      min_us      max_us  source     busiest pipe      name and input shapes\n";
  for (const Group& group : groups) {
    const TimeSpread spread = spread_of(group.times_us);
    const std::string label = group.first->label(), shapes = group.first->detail("shapes");
    text += fmt::format("{:>5} {:>11.3f} {:>11.3f} {:>11.3f}  {:<9}  {:<16}  {}", spread.samples,
                        spread.median_us, spread.min_us, spread.max_us, source_name(group.first->source),
                        group.busiest_pipe, label);
    for (const std::string& more : {shapes, describe_facts(*group.facts, telling.at({label, shapes}))})
      if (!more.empty()) text += "  " + more;
    text += '\n';
  }
  return text;
}

}  // namespace ptolab
