// validate and calibrate, which both work on a table of measurements.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "experiments/calibrate/calibrate.h"
#include "experiments/ci/check_files.h"
#include "experiments/validate/validate.h"
#include "models/chip/chip_file.h"
#include "sim/finding_json.h"
#include "support/files.h"

namespace ptolab {
namespace {

using namespace validation;

class MeasurementCommand : public Command {
 protected:
  MeasurementCommand(std::string command_name, std::string command_summary, std::string command_example)
      : Command(std::move(command_name), std::move(command_summary), std::move(command_example)) {
    options = {{"--measurements", "FILE.csv", &table_,
                "Measured times and their kernels (default: the published ones)"},
               {"--only", "TEXT", &filter_, "Only the cases with this in their name"},
               {"--chip", "NAME|FILE.toml", &chip_,
                "Only the cases measured on this chip or on one that extends it"},
               {"--chip-set", "KEY=VALUE", &overrides_, "Change one parameter of the chips"},
               {"--model", "NAME|FILE.so", &model_, "The timing model (default: detailed)"},
               {"--no-check", "", &no_check_, "Do not check the .pto files that the table names"}};
  }

  std::vector<Measurement> rows() const { return select_measurements(table_, filter_); }

  /// Reports what the checker finds in the user's kernels. Some built-in ones have no flags on purpose.
  bool report_faults(const std::vector<Case>& cases) const {
    nlohmann::ordered_json all = nlohmann::ordered_json::array();
    for (const Case& each : cases) {
      if (no_check_ || !each.row().has_file()) continue;
      const CaseFaults faults = each.faults();
      for (const Finding& finding : faults.findings)
        print_diagnostic(in_case(each.row(), diagnostic_of(faults.task, finding)).render("error"));
      for (nlohmann::ordered_json& entry : to_json(faults.findings)) {
        entry.update({{"case", each.row().name}, {"file", each.row().kernel}});
        all.push_back(std::move(entry));
      }
    }
    if (all.empty()) return false;
    json ? print_json({{"version", 1}, {"findings", all}})
         : fmt::print("{} fault(s), so no time is given and nothing is written\n", all.size());
    return true;
  }

  std::string chip_;
  std::vector<std::string> overrides_;
  std::string model_ = "detailed";

 private:
  std::string table_;
  std::string filter_;
  bool no_check_ = false;
};

class ValidateCommand final : public MeasurementCommand {
 public:
  ValidateCommand()
      : MeasurementCommand("validate",
                           "Score a timing model and the baselines against times measured on silicon",
                           "validate --max-mean-error 8 --max-error 20") {
    options.insert(
        options.end(),
        {{"--max-mean-error", "PERCENT", &thresholds_.mean_percent,
          "Exit 1 if the scored cases' mean error is above this, or a ladder is out of order"},
         {"--max-error", "PERCENT", &thresholds_.worst_percent, "The same for the worst scored case"},
         {"--emit", "", &emit_, "Print the cases' kernels as .pto instead of running them"}});
  }

  int run() override {
    if (emit_ && (thresholds_.mean_percent || thresholds_.worst_percent))
      fail("--emit runs nothing, so it cannot judge --max-mean-error or --max-error");
    const std::vector<Case> cases = prepare_cases(
        rows(), chip_.empty() ? std::nullopt : std::optional(load_chip(chip_, overrides_)), overrides_);
    if (emit_) return emit(cases);
    if (report_faults(cases)) return kExitFaulty;
    const Validation result = validate(cases, model_);
    const std::vector<std::string> missed = missed_thresholds(result, thresholds_);
    nlohmann::ordered_json object = to_json(result);
    object["missed"] = missed;
    json ? print_json(object) : fmt::print("{}", to_text(result));
    for (const std::string& miss : missed) print_diagnostic(fmt::format("ptolab: missed: {}\n", miss));
    return missed.empty() ? kExitDone : kExitFaulty;
  }

 private:
  int emit(const std::vector<Case>& cases) const {
    nlohmann::ordered_json object;
    for (const Case& each : cases) {
      object[each.row().name] = each.text();
      if (!json) fmt::print("// For {} block(s).\n{}", each.blocks(), each.text());
    }
    if (json) print_json(object);
    return kExitDone;
  }

  Thresholds thresholds_;
  bool emit_ = false;
};

class CalibrateCommand final : public MeasurementCommand {
 public:
  CalibrateCommand()
      : MeasurementCommand(
            "calibrate", "Fit a chip's parameters to measured times, and write the new chip file",
            "calibrate --measurements mine.csv --chip 910b2 --fit memory.hbm_gb_s -o fitted.toml") {
    options.insert(options.end(),
                   {{"--fit", "KEY", &settings_.keys,
                     "A parameter to fit (default: those whose source is \"calibrate\")"},
                    {"--iterations", "N", &settings_.iterations, "Steps of the fit, at most (default: 6)"},
                    {"-o,--output", "OUT.toml", &output_, "Write the fitted chip, with its residuals"}});
  }

  int run() override {
    if (chip_.empty()) fail("calibrate needs --chip, the chip to start from; see 'ptolab chips'");
    const Chip chip = load_chip(chip_, overrides_);
    const std::vector<Measurement> all_rows = rows();
    const std::vector<Case> cases = cases_to_fit(chip, all_rows);
    // The output may replace no input, not even the kernel of a row that is not fitted.
    for (const Measurement& row : all_rows)
      if (std::error_code ignored;
          row.has_file() && std::filesystem::equivalent(row.kernel, output_, ignored))
        fail("-o {} is the kernel of the case '{}', {}", output_, row.name, row.kernel);
    if (std::error_code ignored; std::filesystem::equivalent(model_, output_, ignored))
      fail("-o {} is the model {}", output_, model_);
    if (report_faults(cases)) return kExitFaulty;
    // Opened before the fit, so that a bad path costs none.
    std::optional<OutputFile> file;
    if (!output_.empty()) file.emplace(output_);
    settings_.model = model_;
    const Calibration result = calibrate(chip, cases, settings_);
    if (file) {
      file->write(to_chip_file(result));
      file->commit();
    }
    json ? print_json(to_json(result)) : fmt::print("{}", to_text(result));
    return kExitDone;
  }

 private:
  CalibrationOptions settings_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_validate_command() { return std::make_unique<ValidateCommand>(); }
std::unique_ptr<Command> make_calibrate_command() { return std::make_unique<CalibrateCommand>(); }

}  // namespace ptolab
