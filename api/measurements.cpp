// validate and calibrate, which both work on a table of measurements.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/study_commands.h"
#include "experiments/ci/check_files.h"
#include "models/chip/chip_file.h"
#include "sim/finding_json.h"
#include "support/files.h"

namespace ptolab::api {
namespace {

using namespace validation;

OptionTable case_options(CaseOptions& options) {
  return {{"--measurements", "FILE.csv", &options.measurements,
           "Measured times and their kernels (default: the published ones)", kInput},
          {"--only", "TEXT", &options.only, "Only the cases with this in their name"},
          {"--chip", "NAME|FILE.toml", &options.chip,
           "Only the cases measured on this chip or on one that extends it"},
          {"--chip-set", "KEY=VALUE", &options.overrides, "Change one parameter of the chips"},
          {"--model", "NAME|FILE.so", &options.model, "The timing model (default: detailed)", kPlugin},
          {"--no-check", "", &options.no_check, "Do not check the .pto files that the table names"}};
}

/// Reports what the checker finds in the user's kernels. Some built-in ones have no flags on purpose.
bool report_faults(const std::vector<Case>& cases, Report& report) {
  nlohmann::ordered_json all = nlohmann::ordered_json::array();
  for (const Case& each : cases) {
    if (!each.row().has_file()) continue;
    const CaseFaults faults = each.faults();
    for (const Finding& finding : faults.findings)
      report.diagnose(in_case(each.row(), diagnostic_of(faults.task, finding)).render("error"));
    for (nlohmann::ordered_json& entry : to_json(faults.findings, each.row().kernel)) {
      entry["case"] = each.row().name;
      all.push_back(std::move(entry));
    }
  }
  if (all.empty()) return false;
  report.say_json({{"version", 1}, {"findings", all}});
  report.say("{} fault(s), so no time is given and nothing is written\n", all.size());
  report.status = kExitFaulty;
  return true;
}

}  // namespace

OptionTable options_of(ValidateOptions& options) {
  return joined(
      {case_options(options),
       {{"--max-mean-error", "PERCENT", &options.thresholds.mean_percent,
         "Exit 1 if the scored cases' mean error is above this, or a ladder is out of order"},
        {"--max-error", "PERCENT", &options.thresholds.worst_percent, "The same for the worst scored case"},
        {"--no-baselines", "", &options.no_baselines, "Run only the model, which takes a third of the time"},
        {"--emit", "", &options.emit, "Print the cases' kernels as .pto instead of running them"}}});
}

ReportOf<Validation> validate(const ValidateOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  ReportOf<Validation> report(audience);
  if (options.emit && (options.thresholds.mean_percent || options.thresholds.worst_percent))
    fail("--emit runs nothing, so it cannot judge --max-mean-error or --max-error");
  const std::vector<Case> cases = prepare_cases(
      select_measurements(options.measurements, options.only),
      options.chip.empty() ? std::nullopt : std::optional(load_chip(options.chip, options.overrides)),
      options.overrides);
  nlohmann::ordered_json object;
  if (options.emit) {
    for (const Case& each : cases) {
      object[each.row().name] = each.text();
      report.say("// For {} block(s).\n{}", each.blocks(), each.text());
    }
    report.say_json(object);
  } else if (options.no_check || !report_faults(cases, report)) {
    report.result = validation::validate(cases, options.model, !options.no_baselines);
    const std::vector<std::string> missed = missed_thresholds(report.result, options.thresholds);
    object = to_json(report.result);
    object["missed"] = missed;
    report.say_json(object);
    report.say("{}", to_text(report.result));
    report.miss(missed);
  }
  return report;
}

OptionTable options_of(CalibrateOptions& options) {
  return joined(
      {case_options(options),
       {{"--fit", "KEY", &options.fit, "A parameter to fit (default: those whose source is \"calibrate\")"},
        {"--iterations", "N", &options.iterations, "Steps of the fit, at most (default: 6)"},
        {"-o,--output", "OUT.toml", &options.output, "Write the fitted chip, with its residuals", kOutput}}});
}

ReportOf<Calibration> calibrate(const CalibrateOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  ReportOf<Calibration> report(audience);
  if (options.chip.empty()) fail("calibrate needs --chip, the chip to start from; see 'ptolab chips'");
  const Chip chip = load_chip(options.chip, options.overrides);
  const std::vector<Measurement> rows = select_measurements(options.measurements, options.only);
  const std::vector<Case> cases = cases_to_fit(chip, rows);
  // The output may replace no input, not even the kernel of a row that is not fitted.
  for (const Measurement& row : rows)
    if (std::error_code ignored;
        row.has_file() && std::filesystem::equivalent(row.kernel, options.output, ignored))
      fail("-o {} is the kernel of the case '{}', {}", options.output, row.name, row.kernel);
  if (!options.no_check && report_faults(cases, report)) return report;
  // Opened before the fit, so that a bad path costs none.
  std::optional<OutputFile> file;
  if (!options.output.empty()) file.emplace(options.output);
  report.result = validation::calibrate(chip, cases, {options.fit, options.model, options.iterations});
  if (file) {
    file->write(to_chip_file(report.result));
    file->commit();
  }
  report.describe(report.result);
  return report;
}

}  // namespace ptolab::api
