#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/kernel_commands.h"
#include "api/study_commands.h"
#include "models/registry.h"
#include "support/files.h"
#include "support/installation.h"

namespace ptolab::api {
namespace {

SweptOptions swept_options() {
  RunOptions defaults;
  SweptOptions swept;
  for (const Option& option : options_of(defaults)) {
    if (!(option.traits & kSwept)) continue;
    std::string key = option.long_name().substr(2);
    std::ranges::replace(key, '-', '_');
    SweptOption& entry = swept[key];
    if (option.is_switch()) entry.form = OptionForm::Switch;
    if (option.takes_many()) entry.form = OptionForm::Assignments;
    if (key == "include") entry.form = OptionForm::Folders;
    if (option.traits & kPlugin) entry.names_input = names_plugin;
    if (option.traits & kInput) entry.names_input = [](const std::string& value) { return !value.empty(); };
  }
  return swept;
}

void describe(const SweepTable& table, const std::string& file, const std::string& output, Report& report) {
  nlohmann::ordered_json object{
      {"output", output}, {"points", table.rows.size()}, {"ran", table.ran}, {"resumed", table.resumed}};
  std::string counts;
  for (const std::string_view status : kPointStatusNames) {
    const size_t count = table.counts[*kPointStatusNames.find(status)];
    object[std::string(status)] = count;
    if (count == 0) continue;
    counts += fmt::format(", {} {}", count, status);
    if (status == kPointStatusNames[PointStatus::Ok]) continue;
    const auto first =
        std::ranges::find_if(table.rows, [&](auto& row) { return row.at("status") == status; });
    report.diagnose(fmt::format("{}: warning: {} point(s) {}; the first is point {}: {}\n", file, count,
                                status, first->at("point"), first->at("message")));
  }
  report.say_json(object);
  report.say("{}: {} point(s){}; {} run now, {} from the journal\n", output, table.rows.size(), counts,
             table.ran, table.resumed);
}

}  // namespace

OptionTable options_of(SweepOptions& options) {
  SweepSettings& settings = options.settings;
  return {
      {"EXPERIMENT", "", &options.experiment,
       "A TOML file of kernels, and of values for the options of `run`", kInput},
      {"-o,--output", "RESULTS.csv", &options.output,
       "Default: the experiment's name with .csv. RESULTS.csv.journal keeps the finished points", kOutput},
      {"--workers", "N", &settings.workers, "Local processes; default one for each core"},
      {"--scheduler", "ADDRESS", &settings.scheduler, "Run on this Dask scheduler's workers"},
      {"--patience", "SECONDS", &settings.patience_s,
       "How long to wait for the scheduler, or while it has no worker; default 60"},
      {"--timeout", "SECONDS", &settings.timeout_s, "Limit on one point; default an hour"},
      {"--max-points", "N", &options.most_points, "Limit on the number of points; default 10^6"},
      {"--progress", "", &options.progress, "Report progress even if standard error is no terminal"}};
}

ReportOf<SweepTable> sweep(const SweepOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  ReportOf<SweepTable> report(audience);
  const std::string& path = options.experiment.path;
  const Experiment experiment = read_experiment(options.experiment, swept_options(), options.most_points);
  const bool is_named = !options.output.empty();
  const std::string output =
      is_named ? options.output : path.substr(0, path.size() - (path.ends_with(".toml") ? 5 : 0)) + ".csv";
  const auto require_replaceable = [&] {
    if (std::error_code ignored;
        !is_named && std::filesystem::exists(output, ignored) && !is_sweep_table(output, experiment.options))
      fail("{} is not a table as a sweep writes it, so it is left alone; move it, or name the output with -o",
           output);
  };
  SweepInputs inputs(experiment, installed_file("ptolab"));
  require_replaceable();
  // Opened after the inputs were read and before any point runs, so that it can be none of them.
  OutputFile file(output);

  SweepSettings settings = options.settings;
  settings.journal = output + ".journal";
  settings.on_progress = [&](size_t done, size_t total) {
    audience.on_progress({done, total, "", options.progress});
  };
  settings.on_warning = [&](const std::string& warning) { report.warn({warning}); };
  const SweepTable& table = report.result = run_sweep(experiment, inputs, settings);
  require_replaceable();
  file.write(to_csv(table));
  file.commit();
  describe(table, path, output, report);
  if (const auto row = std::ranges::find_if(table.rows, lacks_arguments); row != table.rows.end())
    report.reject(
        kExitBadInput, path,
        fmt::format("point {} needs args, shapes or a seed: {}", row->at("point"), row->at("message")));
  else if (table.counts[PointStatus::Faulty] + table.counts[PointStatus::Failed] > 0)
    report.status = kExitFaulty;
  else if (table.counts[PointStatus::Ok] == 0)
    report.status = kExitBadInput;
  return report;
}

}  // namespace ptolab::api
