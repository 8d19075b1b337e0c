#include "experiments/calibrate/suite_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "compiler/emit/pto.h"
#include "experiments/compare/compare.h"
#include "hw/pgo/search_folder.h"
#include "models/chip/chip_file.h"
#include "support/csv_table.h"
#include "support/files.h"
#include "support/json_input.h"
#include "support/new_folder.h"

namespace ptolab::validation {

extern const std::string_view kSuiteDriverText;

namespace {

namespace fs = std::filesystem;

constexpr const char *kSuiteMarkName = "suite.json", *kSuiteChipName = "chip.toml";
constexpr int kSuiteVersion = 1;

constexpr std::string_view kScript = R"sh(#!/bin/sh
# Measures ptolab's calibration suite with nothing but CANN and a C++ compiler. It has not run on an NPU yet.
#   sh run.sh [CARD]
# It writes measured.csv, and if msprof is installed also profile/. Then: ptolab calibrate --import FOLDER
set -eu
cd "$(dirname "$0")"
CANN=${{ASCEND_HOME_PATH:?source the set_env.sh of CANN first}}
PTO=${{PTO_LIB_PATH:-$CANN}}
PATH=$CANN/bin:$PATH
export LD_LIBRARY_PATH="$CANN/lib64${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
{}"${{CXX:-c++}}" -std=c++17 -O1 host/measure.cpp -o host/measure -ldl
host/measure . "${{1:-0}}" measured.csv
if command -v msprof > /dev/null; then
  msprof --output=profile host/measure . "${{1:-0}}" host/under_msprof.csv
fi
)sh";

Chip chip_of_suite(const fs::path& folder) {
  const std::string path = folder / kSuiteMarkName;
  const auto mark = parse_json(read_text_file(path), path);
  if (!mark.is_object() || !mark.contains("version")) fail("{} has no version", path);
  if (mark["version"] != kSuiteVersion)
    fail("{}: suite version {:.20} is not supported; this ptolab reads version {}", path,
         mark["version"].is_primitive() ? mark["version"].dump() : "?", kSuiteVersion);
  return load_chip(folder / kSuiteChipName);
}

/// The files of host/, and run.sh.
void add_host_files(const std::vector<Probe>& probes, const std::vector<PlanLaunch>& launches,
                    std::map<std::string, std::string>& files) {
  const Chip& chip = probes[0].run.chip();
  std::string table = fmt::format("{} {} {}\n", chip.cube_cores, chip.vector_cores, chip.memory.l2_bytes),
              builds;
  for (size_t i = 0; i < probes.size(); ++i) {
    const PlanLaunch& launch = launches[i];
    const Measurement& row = probes[i].run.row();
    const std::string stem = fmt::format("host/{}", kCoreMixNames[launch.code.cores]);
    if (files.emplace(stem + ".cpp", launch.code.source).second)
      builds += fmt::format(
          "\"{0}\" {1}.cpp -o {1}.so\n",
          fmt::join(bisheng_command({"$CANN", "bisheng", "$PTO"}, chip.arch, launch.code.cores), "\" \""),
          stem);
    table += fmt::format("{} {}.so {} {} {} {} {}\n", row.name, stem, launch.blocks,
                         kLaunchModeNames[row.conditions.launch], kL2StateNames[row.conditions.l2],
                         launch.needs_sync_address && chip.arch == Arch::A2A3 ? 1 : 0,
                         fmt::join(probes[i].buffer_bytes, " "));
  }
  files["host/launches.txt"] = table;
  files["host/measure.cpp"] = kSuiteDriverText;
  files["run.sh"] = fmt::format(kScript, builds);
}

bool holds_a_profile(const fs::path& folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    for (const char* stem : {"opsummary", "kerneldetails", "opbasicinfo"})
      if (column_key(entry->path().filename().string()).starts_with(stem)) return true;
  return false;
}

ResultSet times_in(const fs::path& folder) {
  if (holds_a_profile(folder)) {
    ResultSet profile = read_profile(folder);
    // A search's own list of times would be read with it.
    std::erase_if(profile.records,
                  [](const ResultRecord& each) { return each.detail("found_in").ends_with(".txt"); });
    return profile;
  }
  if (std::error_code ignored; !fs::exists(folder / kMeasuredName, ignored))
    fail("{} has not been measured; run 'ptolab measure' on it where there is a card, or give --profile",
         folder.string());
  return read_results(folder / kMeasuredName);
}

Measurement measurement_of(const ComparedRow& compared, const std::string& place) {
  const ResultRecord& ours = compared.simulated;
  const Recipe recipe = recipe_of(ours);
  const auto launch = kLaunchModeNames.find(ours.detail("launch"));
  const auto l2 = kL2StateNames.find(ours.detail("l2"));
  if (!recipe.is_file || !l2)
    fail("{} does not say which kernel '{}' is and how it was launched", place, compared.name);
  Measurement row{.name = compared.name,
                  .role = kRoleNames.find(ours.detail("role")).value_or(Role::Fit),
                  .ladder = ours.detail("ladder"),
                  .kernel = recipe.kernel,
                  .settings = ours.detail("arguments"),
                  .conditions = {launch.value_or(LaunchMode::Single), *l2},
                  .measured = {compared.time.measured_us},
                  .place = place,
                  .choices = recipe.choices};
  if (const auto blocks = ours.figures.find("blocks"); blocks != ours.figures.end())
    row.blocks = static_cast<int>(std::clamp(blocks->second, 0.0, 1e9));
  for (size_t i = 0; i < kPipeColumns.size(); ++i)
    if (const auto pipe = compared.pipes.find(std::string(kPipeColumns[i].name));
        pipe != compared.pipes.end())
      row.measured.pipe_us[i] = pipe->second.measured_us;
  return row;
}

}  // namespace

bool is_suite_folder(const std::string& folder) {
  std::error_code ignored;
  return fs::exists(fs::path(folder) / kSuiteMarkName, ignored);
}

double export_suite(const std::vector<Probe>& probes, const std::string& folder) {
  if (std::error_code ignored; fs::exists(folder, ignored) && !fs::is_empty(folder, ignored))
    fail("{} is not empty; name a new folder for the suite", folder);
  const Chip& chip = probes[0].run.chip();
  const std::vector<PlanLaunch> launches = launches_of(probes);
  ResultSet simulated = simulate_suite(probes, chip, 0, 0);
  std::map<std::string, std::string> files{{kSuiteChipName, to_toml(chip)}};
  for (size_t i = 0; i < probes.size(); ++i) {
    const Measurement& row = probes[i].run.row();
    files[row.kernel] = emit_pto(probes[i].run.graph());
    simulated.records[i].details.insert({{"kernel", row.kernel},
                                         {"arguments", ""},
                                         {"symbol", launches[i].symbol},
                                         {"role", std::string(kRoleNames[row.role])},
                                         {"ladder", row.ladder}});
  }
  files[kSimulatedName] = to_csv(simulated);
  add_host_files(probes, launches, files);
  const NewFolder kernels(fs::path(folder) / "kernels"), host(fs::path(folder) / "host");
  for (const auto& [name, text] : files) write_file(fs::path(folder) / name, text);
  write_file(fs::path(folder) / kSuiteMarkName,
             fmt::format("{{\"format\": \"ptolab calibration suite\", \"version\": {}}}\n", kSuiteVersion));
  return card_seconds(probes, simulated);
}

void measure_suite_folder(const std::string& folder, int card) {
  const std::vector<Probe> ours = suite_for(chip_of_suite(folder));
  std::vector<Probe> probes;
  for (const ResultRecord& record : read_results(fs::path(folder) / kSimulatedName).records) {
    const auto probe =
        std::ranges::find(ours, record.name, [](const Probe& each) { return each.run.row().name; });
    if (probe == ours.end() || emit_pto(probe->run.graph()) != read_text_file(record.detail("kernel")))
      fail("the probe '{}' in {} is not this ptolab's; export the suite again, or measure it with its run.sh",
           record.name, folder);
    probes.push_back(*probe);
  }
  if (probes.empty()) fail("the {} of {} has no rows", kSimulatedName, folder);
  OutputFile measured(fs::path(folder) / kMeasuredName);
  measured.write(to_csv(measure_suite(probes, card)));
  measured.commit();
}

TimedRows import_folder(const std::string& folder, const std::string& profile, const std::string& only,
                        const std::function<Chip(const std::string&)>& chip_for) {
  const std::string table = fs::path(folder) / kSimulatedName;
  if (std::error_code ignored; !fs::exists(table, ignored))
    fail("{} has no {}; --import takes a folder that calibrate or tune has exported", folder, kSimulatedName);
  const std::optional<Chip> made_for =
      is_suite_folder(folder) ? std::optional(chip_of_suite(folder)) : std::nullopt;
  const ResultSet simulated = read_results(table);
  const ResultComparison joined =
      compare_results(simulated, profile.empty() ? times_in(folder) : read_results(profile), {.only = only});
  TimedRows timed{chip_for(made_for ? (fs::path(folder) / kSuiteChipName).string()
                                    : joined.rows[0].simulated.detail("chip"))};
  if (made_for && (made_for->arch != timed.chip.arch || made_for->cube_cores != timed.chip.cube_cores ||
                   made_for->vector_cores != timed.chip.vector_cores))
    fail("{} was exported for {}, whose cores are not those of {}; leave out --chip", folder, made_for->name,
         timed.chip.name);
  for (const ComparedRow& row : joined.rows) {
    timed.rows.push_back(measurement_of(row, table));
    if (row.measured.source.value_or(TimeSource::Measured) != TimeSource::Measured)
      timed.source = *row.measured.source;
    if (timed.card.empty()) timed.card = row.measured.detail("card");
  }
  std::ranges::sort(timed.rows, {}, &Measurement::name);
  timed.notes = joined.notes;
  if (!joined.only_simulated.empty())
    timed.notes.push_back(fmt::format("{} row(s) of {} are left out; the first is '{}': {}",
                                      joined.only_simulated.size(), table, joined.only_simulated[0].name,
                                      joined.only_simulated[0].reason));
  timed.is_whole_suite = made_for && is_most_of_suite(timed.rows.size(), suite_for(*made_for).size());
  return timed;
}

}  // namespace ptolab::validation
