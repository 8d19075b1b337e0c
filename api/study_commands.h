// The commands on times, experiments and chips. options_of() names and explains the members of their options.
#pragma once

#include "api/option.h"
#include "api/report.h"
#include "experiments/calibrate/calibrate.h"
#include "experiments/profile/simulated_profile.h"
#include "experiments/sweep/sweep.h"
#include "experiments/tuning/measure.h"
#include "experiments/validate/validate.h"

namespace ptolab::api {

/// Autofuse's default.
inline constexpr int kUsualTopn = 5;

struct MeasureOptions {
  std::string folder;
  std::string device = "ascend";
  int top = kUsualTopn;
};
OptionTable options_of(MeasureOptions& options);
ReportOf<MeasuredSearch> measure(const MeasureOptions& options, const Audience& audience = {});

struct ProfileOptions {
  std::string path, output;
  bool simulate = false;
  profiling::ProfileSettings simulation;
};
OptionTable options_of(ProfileOptions& options);
ReportOf<ResultSet> profile(const ProfileOptions& options, const Audience& audience = {});

struct CompareOptions : ptolab::CompareOptions, CompareThresholds {
  Input simulated, measured;  ///< Without the second, the first is a profile.
  profiling::ProfileSettings simulation;
  std::vector<std::string> keys;
  std::string output;
};
OptionTable options_of(CompareOptions& options);
ReportOf<ResultComparison> compare(const CompareOptions& options, const Audience& audience = {});

struct SweepOptions {
  Input experiment;
  std::string output;
  SweepSettings settings;
  int64_t most_points = 1'000'000;
  bool progress = false;
};
OptionTable options_of(SweepOptions& options);
ReportOf<SweepTable> sweep(const SweepOptions& options, const Audience& audience = {});

struct ChipsOptions {
  std::string chip;
  std::vector<std::string> overrides;
};
OptionTable options_of(ChipsOptions& options);
ReportOf<std::vector<Chip>> chips(const ChipsOptions& options, const Audience& audience = {});

/// Which rows of a table of measurements to simulate, and how.
struct CaseOptions : ChipsOptions {
  std::string measurements, only;
  std::string model = "detailed";
  bool no_check = false;
};

struct ValidateOptions : CaseOptions {
  validation::Thresholds thresholds;
  bool emit = false;
  bool no_baselines = false;
};
OptionTable options_of(ValidateOptions& options);
ReportOf<validation::Validation> validate(const ValidateOptions& options, const Audience& audience = {});

struct CalibrateOptions : CaseOptions {
  std::vector<std::string> fit, keep;
  int iterations = validation::CalibrationOptions().iterations;
  std::string output, page;
  std::string device, card;
  std::optional<double> noise_percent;
  std::optional<uint64_t> seed;
  std::string export_folder, import_folder, profile;
};
OptionTable options_of(CalibrateOptions& options);
ReportOf<validation::Calibration> calibrate(const CalibrateOptions& options, const Audience& audience = {});

}  // namespace ptolab::api
