// profile and compare, which work on files of results.
#include <nlohmann/json.hpp>

#include "api/study_commands.h"
#include "experiments/profile/profile_comparison.h"
#include "support/files.h"

namespace ptolab::api {
namespace {

OptionTable simulation_options(profiling::ProfileSettings& simulation) {
  return {{"--chip", "NAME|FILE.toml", &simulation.source.chip,
           "The chip to simulate; default: the nearest shipped one, with the file's cores and clock"},
          {"--chip-set", "KEY=VALUE", &simulation.source.chip_overrides, "Change one parameter of the chip"},
          {"--launch", "single|stream", choice(simulation.launch, kLaunchModeNames),
           "Default: single for the single-operator profiler's files, else stream"},
          {"--l2", "cold|warm|dirty", choice(simulation.l2, kL2StateNames),
           "Default: dirty in a stream, else cold"},
          {"--workers", "N", &simulation.workers.count, "Worker processes; default one for each core"},
          {"--timeout", "SECONDS", &simulation.workers.timeout_s, "Limit on one operator; default 30"},
          {"--max-steps", "N", &simulation.source.limits.steps,
           "Limit on the executed steps of one operator; default 10^9"}};
}

bool says_how_to_simulate(const profiling::ProfileSettings& settings) {
  return !settings.source.chip.empty() || !settings.source.chip_overrides.empty() || settings.launch ||
         settings.l2;
}

ResultSet read_side(const Input& side, const std::vector<std::string>& keys) {
  return side.contents ? parse_results(side.path, *side.contents, keys) : read_results(side.path, keys);
}

}  // namespace

OptionTable options_of(ProfileOptions& options) {
  return joined(
      {{{"PATH", "", &options.path,
         "op_summary or kernel_details CSV, a _search.txt, or a folder of a profiler's output", kInput},
        {"-o,--output", "RESULTS.csv", &options.output, "Also write every record to a table", kOutput},
        {"--simulate", "", &options.simulate,
         "Build and simulate each operator that ptolab knows, and rank them by the time that could be "
         "saved"}},
       simulation_options(options.simulation)});
}

ReportOf<ResultSet> profile(const ProfileOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  ReportOf<ResultSet> report(audience);
  const profiling::ProfileSettings& settings = options.simulation;
  if (!options.simulate && says_how_to_simulate(settings))
    fail("--chip, --chip-set, --launch and --l2 say how to simulate, so they need --simulate");
  ResultSet& records = report.result = read_profile(options.path);
  std::optional<profiling::SimulatedProfile> simulated;
  if (options.simulate) {
    simulated = profiling::simulate_profile(records, settings);
    std::ranges::copy(simulated->chip.notes, std::back_inserter(records.notes));
  }
  if (!options.output.empty()) write_file(options.output, to_csv(records));
  if (!simulated) {
    report.describe(records);
  } else if (audience.wants_json) {
    nlohmann::ordered_json object = to_json(records);
    add_to_json(*simulated, records, object);
    report.say_json(object);
  } else {
    report.say("{}", to_text(*simulated, records));
  }
  report.warn(records.notes);
  return report;
}

OptionTable options_of(CompareOptions& options) {
  return joined(
      {{{"SIMULATED", "", &options.simulated,
         "A table with time_us, or the JSON of run, tune or validate. Alone: a profile, whose operators are "
         "then built and simulated",
         kInput},
        {"MEASURED", "", &options.measured, "A table or JSON as well, or anything that profile reads",
         kInput | kOptional},
        {"--only", "TEXT", &options.only,
         "Only the rows with this in their name; of a profile alone, also in their type or shapes"},
        {"--key", "COLUMN", &options.keys,
         "Join two tables on this column, not on name or choices; repeat it for more"},
        {"--topn", "N", &options.topn, "The N of top-N recall; default 3"},
        {"--noise", "PERCENT", &options.noise_percent,
         "The standard deviation of one launch's time; default: from repeated launches, or else 1 to 2"},
        {"--max-mean-error", "PERCENT", &options.max_mean_error,
         "Exit 1 if the mean absolute error is above this"},
        {"--max-error", "PERCENT", &options.max_error, "The same for the worst row"},
        {"--max-regret", "PERCENT", &options.max_regret,
         "The same for how much slower the simulator's pick is than the best"},
        {"--max-unmatched", "N", &options.max_unmatched,
         "The same for the rows that have a time on one side only"},
        {"--min-agreement", "SHARE", &options.min_agreement,
         "Exit 1 if the rank agreement beyond noise is below this, or if the data cannot rank"},
        {"--min-kendall", "TAU", &options.min_kendall, "Exit 1 if Kendall's tau is below this"},
        {"--min-spearman", "RHO", &options.min_spearman, "The same for Spearman's rho"},
        {"--min-recall", "SHARE", &options.min_recall, "The same for top-N recall, from 0 to 1"},
        {"-o,--output", "TABLE.csv", &options.output, "Write the matched rows as measurements for calibrate",
         kOutput}},
       simulation_options(options.simulation)});
}

ReportOf<ResultComparison> compare(const CompareOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  ReportOf<ResultComparison> report(audience);
  const bool is_of_profile = options.measured.path.empty();
  if (!is_of_profile && says_how_to_simulate(options.simulation))
    fail(
        "--chip, --chip-set, --launch and --l2 say how to simulate a profile, so they go with only one file");
  if (is_of_profile && !options.keys.empty()) fail("--key joins two tables, but only one is given");
  const ResultSet first = read_side(options.simulated, options.keys);
  std::optional<profiling::ProfileComparison> profile;
  if (is_of_profile) profile = profiling::compare_profile(first, options.simulation, options);
  const ResultComparison& comparison = report.result =
      profile ? profile->comparison
              : compare_results(first, read_side(options.measured, options.keys), options);
  const std::vector<std::string> missed = missed_thresholds(comparison, options);
  if (!options.output.empty())
    profile ? profiling::write_measurements(*profile, options.output)
            : write_file(options.output, to_measurement_table(comparison, options.output));
  nlohmann::ordered_json object = to_json(comparison);
  object["missed"] = missed;
  if (profile) object["simulation"] = to_json(profile->chip);
  report.say_json(object);
  report.say("{}", profile ? to_text(*profile) : to_text(comparison));
  report.warn(comparison.notes);
  report.miss(missed);
  return report;
}

}  // namespace ptolab::api
