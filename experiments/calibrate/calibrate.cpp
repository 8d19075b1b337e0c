#include "experiments/calibrate/calibrate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "experiments/calibrate/least_squares.h"
#include "experiments/validate/validate.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_parameters.h"
#include "support/error.h"

namespace ptolab::validation {
namespace {

constexpr double kPipeWeight = 0.3;
/// Doubling a parameter has to gain as much as an error of 1.4% on one case.
constexpr double kPull = 0.02;

/// The parameters being fitted. An unknown is the logarithm of a parameter's ratio to its first value.
class Unknowns {
 public:
  Unknowns(Chip chip, std::vector<std::string> keys) {
    const std::vector<Parameter> parameters = parameters_of(chip);
    if (keys.empty()) {
      for (const Parameter& parameter : parameters)
        if (chip.provenance[parameter.key].source == kCalibrated && parameter.get() > 0)
          keys.push_back(parameter.key);
    }
    if (keys.empty())
      fail("no parameter of {} has the source \"{}\"; name those to fit", chip.name, kCalibrated);
    for (const std::string& key : keys) {
      const Parameter& parameter = find_parameter(parameters, key);
      if (!parameter.is_real())
        fail("{} is {}; only real numbers can be fitted", key, parameter.possible_values());
      if (parameter.get() == 0) fail("{} is 0, and is fitted by ratios; give it a first guess above 0", key);
      if (std::ranges::find(changes, key, &Calibration::Change::key) != changes.end()) continue;
      changes.push_back({key, parameter.get()});
      positions_.push_back(&parameter - parameters.data());
      least.push_back(std::log(std::max(parameter.least / parameter.get(), 1e-6)));
      most.push_back(std::log(parameter.most / parameter.get()));
    }
  }

  /// A chip that has its own value for a parameter keeps it.
  Chip applied_to(Chip chip, const std::vector<double>& unknowns) const {
    const std::vector<Parameter> parameters = parameters_of(chip);
    for (size_t i = 0; i < changes.size(); ++i) {
      const Parameter& parameter = parameters[positions_[i]];
      if (parameter.get() != changes[i].before || unknowns[i] == 0) continue;
      // Rounded as the file will show it.
      const double value = std::stod(fmt::format("{:.4g}", changes[i].before * std::exp(unknowns[i])));
      parameter.set(std::clamp(value, parameter.least, parameter.most));
    }
    return chip;
  }

  std::vector<Calibration::Change> changes;
  std::vector<double> least, most;

 private:
  std::vector<size_t> positions_;
};

std::vector<double> residuals_of(const Times& predicted, const Times& measured) {
  constexpr double kTiny = 1e-9;
  std::vector<double> residuals{std::log(std::max(predicted.time_us, kTiny) / measured.time_us)};
  for (size_t i = 0; i < kPipeColumns.size(); ++i) {
    // The profiler's scalar time is mostly the vendor library's own code, which tile IR does not have.
    if (measured.pipe_us[i] > 0 && kPipeColumns[i].pipe != Pipe::S)
      residuals.push_back(kPipeWeight *
                          std::log(std::max(predicted.pipe_us[i], kTiny) / measured.pipe_us[i]));
  }
  return residuals;
}

double mean_error(const Calibration& calibration, double Calibration::Residual::* time) {
  double sum = 0;
  for (const Calibration::Residual& residual : calibration.residuals)
    sum += std::abs(error_percent(residual.*time, residual.measured_us));
  return sum / static_cast<double>(calibration.residuals.size());
}

}  // namespace

std::vector<Case> cases_to_fit(const Chip& chip, std::vector<Measurement> rows) {
  std::erase_if(rows, [](const Measurement& row) { return row.role != Role::Fit; });
  if (rows.empty()) fail("no row has the role 'fit'");
  return prepare_cases(rows, chip);
}

Calibration calibrate(const Chip& chip, const std::vector<Case>& cases, const CalibrationOptions& options) {
  const Unknowns unknowns(chip, options.keys);
  const auto predict = [&](const Case& each, const std::vector<double>& point) {
    return each.predict(unknowns.applied_to(each.chip(), point), options.model);
  };
  const FitResult fit =
      fit_least_squares({.groups = cases.size(),
                         .residuals =
                             [&](size_t i, const std::vector<double>& point) {
                               return residuals_of(predict(cases[i], point), cases[i].row().measured);
                             },
                         .least = unknowns.least,
                         .most = unknowns.most,
                         .pull = kPull,
                         .iterations = options.iterations});

  Calibration calibration{unknowns.applied_to(chip, fit.unknowns), unknowns.changes};
  const std::vector<Parameter> parameters = parameters_of(calibration.chip);
  for (size_t i = 0; i < calibration.changes.size(); ++i) {
    Calibration::Change& change = calibration.changes[i];
    change.after = find_parameter(parameters, change.key).get();
    change.matters = fit.matters[i];
    if (change.matters) calibration.chip.provenance[change.key] = {Basis::Fitted, std::string(kCalibrated)};
  }
  for (const Case& each : cases)
    calibration.residuals.push_back({each.row().name, each.row().measured.time_us,
                                     each.predict(each.chip(), options.model).time_us,
                                     predict(each, fit.unknowns).time_us});
  return calibration;
}

std::string to_text(const Calibration& calibration) {
  std::string text = fmt::format("{:<38} {:>12} {:>12}\n", "parameter", "before", "after");
  for (const auto& [key, before, after, matters] : calibration.changes)
    text +=
        fmt::format("{:<38} {:>12} {:>12}{}\n", key, before, after, matters ? "" : "  no case depends on it");
  text += fmt::format("\n{:<38} {:>12} {:>12} {:>8} {:>8}\n", "case", "measured us", "simulated us", "error",
                      "before");
  for (const auto& [name, measured, before, after] : calibration.residuals)
    text += fmt::format("{:<38} {:>12.2f} {:>12.2f} {:>+7.1f}% {:>+7.1f}%\n", name, measured, after,
                        error_percent(after, measured), error_percent(before, measured));
  return text + fmt::format("{:<64} {:>7.1f}% {:>7.1f}%\n", "mean absolute error",
                            mean_error(calibration, &Calibration::Residual::after_us),
                            mean_error(calibration, &Calibration::Residual::before_us));
}

nlohmann::ordered_json to_json(const Calibration& calibration) {
  nlohmann::ordered_json result{
      {"version", 1},
      {"chip", calibration.chip.name},
      {"mean_error_percent", mean_error(calibration, &Calibration::Residual::after_us)}};
  for (const auto& [key, before, after, matters] : calibration.changes)
    result["parameters"].push_back(
        {{"key", key}, {"before", before}, {"after", after}, {"matters", matters}});
  for (const auto& [name, measured, before, after] : calibration.residuals)
    result["residuals"].push_back({{"name", name},
                                   {"measured_us", measured},
                                   {"simulated_us", after},
                                   {"error_percent", error_percent(after, measured)}});
  return result;
}

std::string to_chip_file(const Calibration& calibration) {
  std::string text =
      to_toml(calibration.chip) + "\n# Residuals of the fit: simulated against measured time.\n";
  for (const auto& [name, measured, before, after] : calibration.residuals) {
    std::string label = name;
    std::ranges::replace_if(label, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    text +=
        fmt::format("# {:<36} {:>12.2f} us {:>+7.1f}%\n", label, measured, error_percent(after, measured));
  }
  return text;
}

}  // namespace ptolab::validation
