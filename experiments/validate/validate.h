// Scores timing models against measurements.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "experiments/validate/case.h"

namespace ptolab::validation {

/// Silicon's order counts for a pair of a ladder whose slower time exceeds the faster by this share.
inline constexpr double kDistinctShare = 0.1;

struct ErrorSummary {
  int count = 0;
  double mean_percent = 0;  ///< Of absolute errors.
  double worst_percent = 0;
  std::string worst_case;
};

struct LadderOrder {
  std::string ladder;
  int pairs = 0;
  std::vector<std::string> wrong;  ///< Such as "a < b": what silicon says and the model does not.
};

struct Validation {
  std::vector<Measurement> rows;
  std::vector<std::string> models;
  std::vector<std::vector<Times>> predicted;  ///< By model, then row.

  /// Of task times, or of one of kPipeColumns.
  ErrorSummary errors(size_t model, Role role, std::optional<size_t> pipe = {}) const;
  std::vector<LadderOrder> order(size_t model) const;
};

inline double error_percent(double predicted, double measured) { return 100 * (predicted / measured - 1); }

/// Runs `model`, and with `baselines` the other built-in ones for comparison.
Validation validate(const std::vector<Case>& cases, const std::string& model, bool baselines = true);

struct Thresholds {
  std::optional<double> mean_percent;
  std::optional<double> worst_percent;
};

/// How the first model fails the gate: its errors on scored rows, and the order of any ladder. Empty if it
/// passes, or if no threshold is given.
std::vector<std::string> missed_thresholds(const Validation& validation, const Thresholds& thresholds);

std::string to_text(const Validation& validation);
nlohmann::ordered_json to_json(const Validation& validation);

}  // namespace ptolab::validation
