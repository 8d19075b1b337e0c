// validate, and what it shares with calibrate: both work on a table of measurements.
#include "api/measurements.h"

#include <nlohmann/json.hpp>

#include "experiments/ci/check_files.h"
#include "models/chip/chip_file.h"
#include "sim/finding_json.h"

namespace ptolab::api {

using namespace validation;

OptionTable case_options(CaseOptions& options) {
  return {{"--measurements", "FILE.csv", &options.measurements,
           "Measured times and their kernels (default: the published ones)", kInput},
          {"--only", "TEXT", &options.only, "Only the cases with this in their name"},
          {"--chip", "NAME|FILE.toml", &options.chip,
           "Only the cases measured on this chip or on one that extends it"},
          {"--chip-set", "KEY=VALUE", &options.overrides, "Change one parameter of the chips"},
          {"--model", "NAME|FILE.so", &options.model, "The timing model (default: detailed)", kPlugin},
          {"--no-check", "", &options.no_check, "Do not check the files that the table names"}};
}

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

}  // namespace ptolab::api
