// Fits a chip's parameters to times, and says how far the result can be trusted.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "experiments/calibrate/suite.h"
#include "models/chip.h"

namespace ptolab::validation {

/// The time of each probe on a card, in us; 0 for one that has none.
using ProbeTimer = std::function<std::vector<double>(const std::vector<Probe>&)>;

struct ByteRange {
  double least = 0, most = 0;
};

struct CalibrationOptions {
  std::vector<std::string> keys;  ///< The parameters to fit. If empty, all that time a launch,
  std::vector<std::string> kept;  ///< but for these.
  std::string model = "detailed";
  int iterations = 6;
  TimeSource source = TimeSource::Measured;
  /// The rows are the whole suite, so parameters that they cannot tell apart act alike on other kernels too.
  bool is_whole_suite = false;
  ProbeTimer time_on_card;  ///< If the card is at hand.
};

enum class Verdict : uint8_t {
  Fitted,
  Confirmed,     ///< The rows determine it, and agree with its first value.
  Undetermined,  ///< They depend on it, but too little, or as they do on another. It is left alone.
  Unused,
};
inline constexpr EnumNames<Verdict, 4> kVerdictNames{{{"fitted", "confirmed", "undetermined", "unused"}}};

struct Calibration {
  struct Change {
    std::string key;
    double before = 0;
    double after = 0;
    Verdict verdict = Verdict::Unused;
    std::optional<double> uncertainty_percent;  ///< At about 95% confidence. Nothing if it is undetermined.
    std::optional<double> suggested;  ///< Of an undetermined one: a value that would explain the rows,
    std::vector<std::string> rivals;  ///< as would a change of these.
  };
  struct Residual {
    std::string name, ladder;
    double measured_us = 0;
    double before_us = 0;
    double after_us = 0;
  };
  /// Of rows that do one job in different ways. Each figure is before the fit, then after.
  struct Ranking {
    std::string ladder;
    int rows = 0;
    std::array<std::optional<double>, 2> agreement, kendall, regret_percent;
  };

  Chip chip;
  TimeSource source = TimeSource::Measured;
  std::string card;  ///< What the times were taken on, if that is known.
  std::vector<Change> changes;
  std::vector<Residual> residuals, held_out;
  std::vector<Ranking> rankings;
  std::optional<ByteRange> l2_holds;   ///< What the rows allow, if they tell.
  double noise_percent = 0;            ///< What is left unexplained in a row.
  std::optional<double> card_seconds;  ///< What a card needs for the suite, by an estimate.
  std::string failure;                 ///< If not empty, the chip must not be used.
  std::vector<std::string> warnings;
};

/// Of absolute errors.
struct RowErrors {
  double mean_percent = 0, worst_percent = 0;
};
RowErrors errors_of(const std::vector<Calibration::Residual>& rows, double Calibration::Residual::* time);

/// The rows that were measured on `chip` or on a chip that extends it, but for those that are only shown.
std::vector<Case> cases_to_fit(const Chip& chip, std::vector<Measurement> rows);

/// Holds out the cases whose role is `score`, or if there are none every fourth, and fits to the others.
Calibration calibrate(const Chip& chip, const std::vector<Case>& cases, const CalibrationOptions& options);

/// One sentence on where the times came from.
std::string origin_of(const Calibration& calibration);
/// What is known of L2's size, and which kernels that leaves in doubt; empty if nothing is.
std::string l2_doubt_of(const Calibration& calibration);
/// Why a parameter was left alone that could explain the rows; empty for any other.
std::string doubt_of(const Calibration::Change& change);

std::string to_text(const Calibration& calibration);
nlohmann::ordered_json to_json(const Calibration& calibration);
/// The fitted chip as a complete chip file, with the residuals in comments at its end.
std::string to_chip_file(const Calibration& calibration);
/// A self-contained HTML page.
std::string to_page(const Calibration& calibration);

}  // namespace ptolab::validation
