#include "experiments/tuning/table.h"

#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "support/csv_table.h"
#include "support/files.h"
#include "support/hash.h"

namespace ptolab {
namespace {

constexpr int kTableVersion = 1;

struct TableEntry {
  std::string kernel;
  std::string chip;
  KnobSettings settings;
  std::optional<double> time_us;
  std::string source;
};

using TuningTable = std::map<std::string, TableEntry>;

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

TuningTable read_table(const std::string& path) {
  std::string text = read_text_file(path);
  if (text.empty()) return {};
  const std::optional<CsvTable> found = CsvTable::find(path, std::move(text), [](const CsvTable& csv) {
    return csv.column({"format_version"}) && csv.column({"key"}) && csv.column({"settings"});
  });
  if (!found)
    fail("{} is not a tuning table: no line names the columns format_version, key and settings", path);
  const CsvTable& csv = *found;
  TuningTable table;
  for (size_t row = 0; row < csv.size(); ++row) {
    const auto cell = [&](std::string_view name) { return std::string(csv.text(row, csv.column({name}))); };
    if (csv.whole_number(row, csv.column({"format_version"})) != kTableVersion)
      csv.fail_in(row, fmt::format("this row has format_version '{}', but this ptolab reads only version {}",
                                   cell("format_version"), kTableVersion));
    const std::string key = cell("key");
    if (key.size() != hash_of("").size() || key.find_first_not_of("0123456789abcdef") != std::string::npos)
      csv.fail_in(row, fmt::format("a key has 32 hexadecimal digits in lower case, but this is '{}'", key));
    const TableEntry entry{cell("kernel"), cell("chip"), read_settings(csv, row),
                           csv.number(row, csv.column({"graph_time_us"})), cell("source")};
    if (table.try_emplace(key, entry).first->second.settings != entry.settings)
      csv.fail_in(row, "an earlier row has this key with other settings; delete one of them");
  }
  return table;
}

KnobSettings entry_settings(const KernelKnobs& kernel, const BuildOptions& build) {
  KnobSettings settings;
  for (const Knob& knob : kernel.knobs) settings[knob.name] = build.settings.at(kernel.prefix + knob.name);
  const CompileOptions& compile = build.compile;
  if (compile.sync) settings["sync"] = kSyncModeNames[*compile.sync];
  if (compile.memory) settings["memory"] = kMemoryModeNames[*compile.memory];
  for (const std::string& prefix : {std::string(), kernel.prefix})
    for (const char* choice : {"sync", "memory"})
      if (const auto set = build.settings.find(prefix + choice);
          set != build.settings.end() && !set->second.empty())
        settings[choice] = set->second;
  // The ideal is a bound for experiments, which no later compile should inherit.
  std::erase_if(settings,
                [](const auto& setting) { return setting.second == kSyncModeNames[SyncMode::Ideal]; });
  return settings;
}

}  // namespace

void read_tuning_table(const std::string& path, BuildOptions& options) {
  std::string schedules;
  options.tuned.clear();
  for (const auto& [key, entry] : read_table(path)) {
    options.tuned[key] = entry.settings;
    schedules += fmt::format("{} {}\n", key, to_string(entry.settings));
  }
  options.table_hash = hash_of(schedules);
}

void update_tuning_table(const std::string& path, const Tuning& tuning, const Chip& chip) {
  const auto best = std::ranges::find(tuning.ranked, 0, &Candidate::rival);
  if (best == tuning.ranked.end()) return;
  const UpdateLock lock(path);
  TuningTable table = access(path.c_str(), F_OK) == 0 ? read_table(path) : TuningTable{};
  for (const KernelSearch& search : tuning.searches) {
    if (search.kernel.key.empty()) fail("a tuning table is for graphs, but {} is none", best->file);
    table[search.kernel.key] = {search.kernel.name, chip.name, entry_settings(search.kernel, best->build),
                                best->time_us, std::string(kTimeSourceNames[best->source])};
  }
  std::string csv = "format_version,key,kernel,chip,settings,graph_time_us,source\n";
  for (const auto& [key, entry] : table)
    csv += fmt::format("{},{},{},{},{},{},{}\n", kTableVersion, key, csv_quoted(entry.kernel),
                       csv_quoted(entry.chip), csv_quoted(to_string(entry.settings)),
                       entry.time_us ? fmt::format("{}", *entry.time_us) : "", csv_quoted(entry.source));
  write_file(path, csv);
}

}  // namespace ptolab
