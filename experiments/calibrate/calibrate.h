// Fits a chip's parameters to measurements.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "experiments/validate/case.h"
#include "models/chip.h"

namespace ptolab::validation {

struct CalibrationOptions {
  /// The parameters to fit. If empty, those whose source is kCalibrated.
  std::vector<std::string> keys;
  std::string model = "detailed";
  int iterations = 6;
};

/// The source that a chip file gives for a value that calibration has set.
inline constexpr std::string_view kCalibrated = "calibrate";

struct Calibration {
  struct Change {
    std::string key;
    double before = 0;
    double after = 0;
    bool matters = false;  ///< Whether any case depends on it. If not, it is left as it was.
  };
  struct Residual {
    std::string name;
    double measured_us = 0;
    double before_us = 0;
    double after_us = 0;
  };

  Chip chip;
  std::vector<Change> changes;
  std::vector<Residual> residuals;
};

/// The rows whose role is `fit` and that were measured on `chip` or on a chip that extends it.
std::vector<Case> cases_to_fit(const Chip& chip, std::vector<Measurement> rows);

/// Minimises the logarithms of the ratios of task times, and with less weight those of the pipes' times.
Calibration calibrate(const Chip& chip, const std::vector<Case>& cases, const CalibrationOptions& options);

std::string to_text(const Calibration& calibration);
nlohmann::ordered_json to_json(const Calibration& calibration);
/// The fitted chip as a complete chip file, with the residuals in comments at its end.
std::string to_chip_file(const Calibration& calibration);

}  // namespace ptolab::validation
