// calibrate: where its rows come from, and what it writes.
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/measurements.h"
#include "compiler/driver/kernel_source.h"
#include "experiments/calibrate/suite_card.h"
#include "experiments/calibrate/suite_folder.h"
#include "experiments/calibrate/unknowns.h"
#include "hw/ascend/card.h"
#include "models/chip/chip_file.h"
#include "support/files.h"

namespace ptolab::api {
namespace {

using validation::TimedRows;

void require_one_source(const CalibrateOptions& options) {
  std::vector<std::string_view> given;
  for (const auto& [name, value] : {std::pair{"--device", &options.device},
                                    {"--measurements", &options.measurements},
                                    {"--import", &options.import_folder},
                                    {"--export", &options.export_folder}})
    if (!value->empty()) given.emplace_back(name);
  if (given.size() > 1) fail("{} and {} exclude each other", given[0], given[1]);
  const bool is_simulated = options.device == "sim";
  if (!options.device.empty() && !is_simulated && !ascend_card_of(options.device))
    fail("calibrate needs --device sim or ascend[:N], but has '{}'", options.device);
  if (is_simulated && options.card.empty())
    fail("--device sim needs --card, the chip that stands for the card");
  if (!is_simulated && (!options.card.empty() || options.noise_percent || options.seed))
    fail("--card, --noise and --seed describe a simulated card, so they need --device sim");
  constexpr double kMostNoise = 20;
  if (const double noise = options.noise_percent.value_or(0); !(noise >= 0 && noise <= kMostNoise))
    fail("--noise must be from 0 to {} per cent, but is {}", kMostNoise, noise);
  if (!options.profile.empty() && options.import_folder.empty())
    fail(
        "--profile needs --import, the folder whose kernels were profiled; for a model's profile, see "
        "compare");
  if (!options.export_folder.empty() &&
      !(options.output.empty() && options.page.empty() && options.fit.empty() && options.keep.empty()))
    fail("--export fits nothing, so -o, --page, --fit and --keep go with the later --import");
  if (options.iterations < 0) fail("--iterations must be 0 or more, but is {}", options.iterations);
}

Chip starting_chip(const CalibrateOptions& options, const std::string& otherwise) {
  if (options.chip.empty() && otherwise.empty())
    fail("calibrate needs --chip, the chip to start from; see 'ptolab chips'");
  return load_chip(options.chip.empty() ? otherwise : options.chip, options.overrides);
}

TimedRows rows_of_table(const CalibrateOptions& options) {
  TimedRows timed{.rows = validation::select_measurements(options.measurements, options.only)};
  const std::string& first = timed.rows[0].chip;
  const bool is_of_one =
      std::ranges::count(timed.rows, first, &validation::Measurement::chip) == std::ssize(timed.rows);
  timed.chip = starting_chip(options, is_of_one ? first : "");
  const auto any_says = [&](TimeSource source) {
    return std::ranges::any_of(timed.rows,
                               [&](const auto& row) { return row.source == kTimeSourceNames[source]; });
  };
  for (const TimeSource source : {TimeSource::Simulated, TimeSource::StandIn})
    if (any_says(source)) timed.source = source;
  return timed;
}

TimedRows rows_timed_by(const std::vector<validation::Probe>& probes,
                        const decltype(TimedRows::time_more)& time) {
  TimedRows timed = validation::rows_of(probes, time(probes));
  timed.time_more = time;
  return timed;
}

/// It adds what the card needs for them to the estimate.
validation::ProbeTimer timer_of(TimedRows& timed) {
  if (!timed.time_more) return {};
  return [&timed](const std::vector<validation::Probe>& probes) {
    const ResultSet results = timed.time_more(probes);
    timed.card_seconds = timed.card_seconds.value_or(0) + validation::card_seconds(probes, results, 1);
    std::vector<double> times_us;
    for (const ResultRecord& record : results.records) times_us.push_back(record.time_us.value_or(0));
    return times_us;
  };
}

TimedRows rows_of_simulated_card(const CalibrateOptions& options) {
  const Chip card = load_chip(options.card);
  const std::string family = shipped_name_of(card);
  Chip chip = starting_chip(options, family.empty() ? default_chip_name(card.arch) : family);
  if (chip.arch != card.arch)
    fail("the card is {}, but {} is {}; name a chip of its kind with --chip", kArchNames[card.arch],
         chip.name, kArchNames[chip.arch]);
  // A real card tells its cores too.
  std::vector<std::string> notes;
  if (chip.cube_cores != card.cube_cores || chip.vector_cores != card.vector_cores) {
    notes.push_back(
        fmt::format("the card has {} cube and {} vector cores, so the fit starts from {} with those",
                    card.cube_cores, card.vector_cores, chip.name));
    chip.cube_cores = card.cube_cores;
    chip.vector_cores = card.vector_cores;
    for (const char* key : {"cube_cores", "vector_cores"})
      chip.provenance[key] = {Basis::Assumed, "the simulated card's"};
  }
  const std::vector<validation::Probe> probes = validation::suite_for(chip, options.only);
  TimedRows timed = rows_timed_by(probes, [&options, card](const auto& some) {
    return validation::simulate_suite(some, card, options.noise_percent.value_or(0),
                                      options.seed.value_or(0));
  });
  timed.card = options.card;
  timed.notes = std::move(notes);
  return timed;
}

TimedRows rows_for(const CalibrateOptions& options) {
  if (options.device == "sim") return rows_of_simulated_card(options);
  if (!options.device.empty()) {
    const Chip chip = starting_chip(options, "");
    // A wrong key is refused before the card's minutes are spent.
    validation::unknowns_of(chip, options.fit, options.keep);
    const std::vector<validation::Probe> probes = validation::suite_for(chip, options.only);
    return rows_timed_by(probes, [card = ascend_card_of(options.device).value()](const auto& some) {
      return validation::measure_suite(some, card);
    });
  }
  if (options.import_folder.empty()) return rows_of_table(options);
  return validation::import_folder(
      options.import_folder, options.profile, options.only,
      [&](const std::string& its_own) { return starting_chip(options, its_own); });
}

void say_card_time(double seconds, Report& report) {
  report.say("By an estimate, a card needs {:.0f} s for the suite, nearly all of it to compile.\n", seconds);
}

void export_the_suite(const CalibrateOptions& options, Report& report) {
  const std::vector<validation::Probe> probes =
      validation::suite_for(starting_chip(options, ""), options.only);
  const double seconds = validation::export_suite(probes, options.export_folder);
  report.say_json({{"version", 1},
                   {"folder", options.export_folder},
                   {"probes", probes.size()},
                   {"card_seconds", seconds}});
  report.say(
      "wrote {0} probes to {1}\nWhere the card is, run 'ptolab measure {1}', or without ptolab 'sh "
      "{1}/run.sh'. Then "
      "fit with 'ptolab calibrate --import {1}'.\nNone of that has run on an NPU yet.\n",
      probes.size(), options.export_folder);
  say_card_time(seconds, report);
}

/// An output may replace no input, not even the kernel of a row that is only shown.
void require_no_kernel(const std::string& output, const TimedRows& timed) {
  for (const validation::Measurement& row : timed.rows)
    if (std::error_code ignored; row.has_file() && std::filesystem::equivalent(row.kernel, output, ignored))
      fail("the output {} is the kernel of the case '{}', {}", output, row.name, row.kernel);
}

}  // namespace

OptionTable options_of(CalibrateOptions& options) {
  return joined(
      {{{"--device", "sim|ascend[:N]", &options.device,
         "Time the built-in suite there, and fit to that. On an NPU this has not been run yet"},
        {"--card", "NAME|FILE.toml", &options.card, "With --device sim: the chip that stands for the card"},
        {"--noise", "PERCENT", &options.noise_percent,
         "The standard deviation of that card's times; default 0"},
        {"--seed", "N", &options.seed, "Of that noise; default 0"},
        {"--export", "FOLDER", &options.export_folder, "Write the suite, to be measured elsewhere",
         kOwnFolder},
        {"--import", "FOLDER", &options.import_folder, "Fit to the times of an exported suite or search"},
        {"--profile", "PATH", &options.profile,
         "Those times; default: a profile inside the folder, or else its measured.csv", kInput},
        {"--chip", "NAME|FILE.toml", &options.chip,
         "The chip to start from; default: the one that the rows name, or that --card extends"}},
       without(case_options(options), {"--chip"}),
       {{"--fit", "KEY", &options.fit, "A parameter to fit; default: all that time a launch"},
        {"--keep", "KEY", &options.keep, "A parameter not to fit"},
        {"--iterations", "N", &options.iterations, "Rounds of the fit, at most; default 6"},
        {"-o,--output", "OUT.toml", &options.output, "Write the fitted chip, with its residuals", kOutput},
        {"--page", "OUT.html", &options.page, "Write the errors before and after, rank agreement and regret",
         kOutput}}});
}

ReportOf<validation::Calibration> calibrate(const CalibrateOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  ReportOf<validation::Calibration> report(audience);
  require_one_source(options);
  if (!options.export_folder.empty()) {
    export_the_suite(options, report);
    return report;
  }
  // Opened first, so that a bad path costs no measuring and no fit.
  std::optional<OutputFile> chip_file, page;
  if (!options.output.empty()) chip_file.emplace(options.output);
  if (!options.page.empty()) page.emplace(options.page);
  TimedRows timed = rows_for(options);
  report.warn(timed.notes);
  if (timed.rows.empty()) {
    const std::string failure = "no probe has a time on the card";
    report.say_json({{"version", 1}, {"failure", failure}});
    report.reject(kExitFaulty, "ptolab", failure);
    return report;
  }
  for (const std::string& output : {options.output, options.page}) require_no_kernel(output, timed);
  const std::vector<validation::Case> cases = validation::cases_to_fit(timed.chip, timed.rows);
  if (!options.no_check && options.device.empty() && report_faults(cases, report)) return report;

  validation::CalibrationOptions how{options.fit,    options.keep,
                                     options.model,  options.iterations,
                                     timed.source,   timed.is_whole_suite && options.only.empty(),
                                     timer_of(timed)};
  // A card is only run under a chip with the clock and the L2 that its name stands for.
  if (timed.source != TimeSource::Simulated && !timed.card.empty() && options.fit.empty())
    how.kept.insert(how.kept.end(), {"clock_mhz", "memory.l2_bytes"});
  validation::Calibration& calibration = report.result = validation::calibrate(timed.chip, cases, how);
  calibration.card = timed.card;
  calibration.card_seconds = timed.card_seconds;
  if (page) {
    page->write(to_page(calibration));
    page->commit();
  }
  if (chip_file && calibration.failure.empty()) {
    chip_file->write(to_chip_file(calibration));
    chip_file->commit();
  }
  report.describe(calibration);
  if (timed.card_seconds) say_card_time(*timed.card_seconds, report);
  report.warn(calibration.warnings);
  if (!calibration.failure.empty())
    report.reject(kExitFaulty, "ptolab", calibration.failure + (chip_file ? ", so it is not written" : ""));
  return report;
}

}  // namespace ptolab::api
