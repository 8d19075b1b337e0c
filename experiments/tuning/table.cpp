#include "experiments/tuning/table.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "experiments/tuning/table_editor.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_parameters.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/printable.h"

namespace ptolab {
namespace {

constexpr int kTableVersion = 1;
constexpr const char* kHeader = "format_version,key,kernel,chip,settings,graph_time_us,source\n";

KnobSettings parameters_in(Chip chip) {
  KnobSettings values{{"arch", std::string(kArchNames[chip.arch])}};
  for (const Parameter& parameter : parameters_of(chip))
    values[parameter.key] = fmt::format("{}", parameter.get());
  for (const auto& [key, value] : chip.plugin) values["plugin." + key] = fmt::format("{}", value);
  return values;
}

/// What sets a chip apart from the shipped one that it has its name from, or extends; without such a one, a
/// hash of everything. A new fit of the shipped chip changes none of this.
std::string changes_of(const Chip& chip) {
  const std::string base = shipped_name_of(chip);
  KnobSettings values = parameters_in(chip);
  if (base.empty()) return "parameters=" + hash_of(to_string(values));
  for (const auto& [key, value] : parameters_in(load_chip(base)))
    if (values.at(key) == value) values.erase(key);
  if (base != chip.name) values["extends"] = base;
  return to_string(values);
}

/// A row's key from KernelKnobs::key, which has only the chip's name. Mixing twice gives that back.
std::string mixed(std::string key, const std::string& changes) {
  if (changes.empty()) return key;
  constexpr std::string_view kDigits = "0123456789abcdef";
  const std::string hash = hash_of(changes);
  for (size_t i = 0; i < key.size(); ++i) key[i] = kDigits[kDigits.find(key[i]) ^ kDigits.find(hash[i])];
  return key;
}

KnobSettings read_settings(const CsvTable& csv, size_t row) {
  KnobSettings settings;
  std::istringstream words{std::string(csv.text(row, csv.column({"settings"})))};
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos)
      csv.fail_in(row, fmt::format("settings must be KNOB=VALUE, but one is '{}'", word));
    if (!settings.emplace(word.substr(0, equals), word.substr(equals + 1)).second)
      csv.fail_in(row, fmt::format("'{}' is set twice", word.substr(0, equals)));
  }
  return settings;
}

CsvTable find_table(const std::string& path, const std::string& text) {
  std::optional<CsvTable> found = CsvTable::find(path, text, [](const CsvTable& csv) {
    return csv.column({"format_version"}) && csv.column({"key"}) && csv.column({"settings"});
  });
  if (!found)
    fail("{} is not a tuning table: no line names the columns format_version, key and settings", path);
  return std::move(*found);
}

std::string table_text(const std::string& path) {
  const std::string text = read_text_file(path);
  return text.empty() ? kHeader : text;
}

/// The settings by key. A row with neither is a remark.
std::map<std::string, KnobSettings> schedules_in(const CsvTable& csv) {
  std::map<std::string, KnobSettings> schedules;
  for (size_t row = 0; row < csv.size(); ++row) {
    const auto cell = [&](std::string_view name) { return std::string(csv.text(row, csv.column({name}))); };
    const std::string key = cell("key");
    if (key.empty() && cell("settings").empty()) continue;
    if (csv.whole_number(row, csv.column({"format_version"})) != kTableVersion)
      csv.fail_in(row, fmt::format("this row has format_version '{}', but this ptolab reads only version {}",
                                   cell("format_version"), kTableVersion));
    if (key.size() != hash_of("").size() || key.find_first_not_of("0123456789abcdef") != std::string::npos)
      csv.fail_in(row, fmt::format("a key has 32 hexadecimal digits in lower case, but this is '{}'", key));
    const KnobSettings settings = read_settings(csv, row);
    if (schedules.try_emplace(key, settings).first->second != settings)
      csv.fail_in(row, "an earlier row has this key with other settings; delete one of them");
  }
  return schedules;
}

/// With the decimal mark that the table's other times have.
std::string time_field(const CsvTable& csv, double time_us) {
  std::string text = fmt::format("{}", time_us);
  for (size_t row = 0; row < csv.size(); ++row) {
    if (csv.text(row, csv.column({"graph_time_us"})).find(',') == std::string_view::npos) continue;
    std::ranges::replace(text, '.', ',');
    return csv_quoted(text);
  }
  return text;
}

KnobSettings entry_settings(const KernelKnobs& kernel, const Candidate& candidate) {
  KnobSettings settings = candidate.schedule_of(kernel);
  const BuildOptions& build = candidate.build;
  const CompileOptions& compile = build.compile;
  if (compile.sync) settings["sync"] = kSyncModeNames[*compile.sync];
  if (compile.memory) settings["memory"] = kMemoryModeNames[*compile.memory];
  if (compile.reorder) settings["reorder"] = *compile.reorder ? "true" : "false";
  if (compile.lead != kAutoLead) settings["lead"] = std::to_string(compile.lead);
  for (const std::string& prefix : {std::string(), kernel.prefix})
    for (const char* choice : {"sync", "memory", "reorder", "lead"})
      if (const auto set = build.settings.find(prefix + choice);
          set != build.settings.end() && !set->second.empty())
        settings[choice] = set->second;
  // The ideal is a bound for experiments, which no later compile should inherit.
  std::erase_if(settings,
                [](const auto& setting) { return setting.second == kSyncModeNames[SyncMode::Ideal]; });
  return settings;
}

}  // namespace

void read_tuning_table(const std::string& path, BuildOptions& options, const SourceOptions& source) {
  const std::map<std::string, KnobSettings> schedules = schedules_in(find_table(path, table_text(path)));
  const Chip chip = load_chip(source.chip.empty() ? "910b2" : source.chip, source.chip_overrides);
  const std::string changes = changes_of(chip);
  std::string listing;
  options.tuned.clear();
  for (const auto& [key, settings] : schedules) {
    options.tuned[mixed(key, changes)] = settings;
    listing += fmt::format("{} {}\n", key, to_string(settings));
  }
  options.table_hash = hash_of(listing);
  // A row that is keyed by a name alone is for the chip of that name, which may be a file's.
  if (std::ranges::count(shipped_chip_names(), chip.name) == 0 &&
      changes == changes_of(load_chip(source.chip)))
    options.tuned.insert(schedules.begin(), schedules.end());
}

std::vector<std::string> unmatched_rows(const std::string& path, const std::vector<KernelKnobs>& kernels,
                                        const Chip& chip, LaunchMode launch) {
  const CsvTable csv = find_table(path, table_text(path));
  const std::string changes = changes_of(chip);
  std::set<std::string> keys;
  for (const KernelKnobs& kernel : kernels) keys.insert({kernel.key, mixed(kernel.key, changes)});
  std::vector<std::string> rows;
  for (size_t row = 0; row < csv.size(); ++row) {
    const auto cell = [&](std::string_view name) { return std::string(csv.text(row, csv.column({name}))); };
    const bool is_for_these_conditions =
        cell("chip") == chip.name && cell("chip_changes") == changes &&
        kLaunchModeNames.find(cell("launch")).value_or(LaunchMode::Single) == launch;
    if (is_for_these_conditions && !cell("key").empty() && !keys.contains(cell("key")))
      rows.push_back(fmt::format("{} ({})", cell("key").substr(0, 8), printable(cell("kernel"))));
  }
  return rows;
}

void update_tuning_table(const std::string& path, const Tuning& tuning, const Chip& chip, LaunchMode launch) {
  const auto best = std::ranges::find(tuning.ranked, 0, &Candidate::rival);
  if (best == tuning.ranked.end()) return;
  const UpdateLock lock(path);
  const std::string text = access(path.c_str(), F_OK) == 0 ? table_text(path) : kHeader;
  const CsvTable csv = find_table(path, text);
  const std::map<std::string, KnobSettings> known = schedules_in(csv);
  const std::string changes = changes_of(chip), time = time_field(csv, best->time_us);

  std::map<std::string, TableEditor::Fields> entries;
  for (const KernelSearch& search : tuning.searches) {
    if (search.kernel.key.empty()) fail("a tuning table is for graphs, but {} is none", best->file);
    const std::string key = mixed(search.kernel.key, changes);
    entries[key] = {{"format_version", std::to_string(kTableVersion)},
                    {"key", key},
                    {"kernel", csv_quoted(search.kernel.name)},
                    {"chip", csv_quoted(chip.name)},
                    {"settings", csv_quoted(to_string(entry_settings(search.kernel, *best)))},
                    {"graph_time_us", time},
                    {"source", csv_quoted(kTimeSourceNames[best->source])}};
    if (!changes.empty()) entries[key].emplace_back("chip_changes", csv_quoted(changes));
    if (launch != LaunchMode::Single) entries[key].emplace_back("launch", kLaunchModeNames[launch]);
  }
  TableEditor editor(csv, text);
  for (size_t row = 0; row < csv.size(); ++row)
    if (const auto entry = entries.find(std::string(csv.text(row, csv.column({"key"}))));
        entry != entries.end())
      editor.change_row(row, entry->second);
  for (const auto& [key, fields] : entries)
    if (!known.contains(key)) editor.add_row(fields);
  write_file(path, editor.text());
}

}  // namespace ptolab
