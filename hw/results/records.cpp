#include "hw/results/records.h"

#include <algorithm>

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
  const auto busiest =
      std::ranges::max_element(record.pipes_us, {}, [](const auto& pipe) { return pipe.second; });
  return busiest == record.pipes_us.end() ? "" : busiest->first;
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
  const std::vector<std::string> figures = used(results, kRecordFigures, &ResultRecord::figures);
  const std::vector<std::string> details = used(results, kRecordDetails, &ResultRecord::details);
  std::string csv = "format_version,name,choices,time_us,source,failure";
  for (const std::string& pipe : pipes) csv += "," + pipe + "_us";
  for (const std::string& figure : figures) csv += "," + figure;
  for (const std::string& detail : details) csv += "," + detail;
  csv += '\n';
  for (const ResultRecord& record : results.records) {
    csv += fmt::format("{},{},{},{},{},{}", kRecordsVersion, csv_quoted(record.name),
                       csv_quoted(to_string(record.choices)),
                       record.time_us ? fmt::format("{}", *record.time_us) : "", source_name(record.source),
                       csv_quoted(record.failure));
    for (const std::string& pipe : pipes) csv += cell(record.pipes_us, pipe);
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
    std::vector<double> times_us;
    double total_us = 0;
  };
  std::vector<Group> groups;
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (const ResultRecord& record : results.records) {
    if (!record.time_us) continue;
    const auto [place, added] = places.try_emplace({record.label(), record.detail("shapes")}, groups.size());
    if (added) groups.push_back({&record});
    groups[place->second].times_us.push_back(*record.time_us);
    groups[place->second].total_us += *record.time_us;
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::total_us);

  std::string text = fmt::format("{} record(s) in {}\n", results.records.size(), results.path);
  if (groups.empty()) return text;
  text += "count   median_us      min_us      max_us  source     busiest pipe  name and input shapes\n";
  for (const Group& group : groups) {
    const TimeSpread spread = spread_of(group.times_us);
    const std::string shapes = group.first->detail("shapes");
    text += fmt::format("{:>5} {:>11.3f} {:>11.3f} {:>11.3f}  {:<9}  {:<12}  {}{}{}\n", spread.samples,
                        spread.median_us, spread.min_us, spread.max_us, source_name(group.first->source),
                        busiest_pipe(*group.first), group.first->label(), shapes.empty() ? "" : "  ", shapes);
  }
  return text;
}

}  // namespace ptolab
