// The part of `run` and `replay` that holds times against stored ones.
#pragma once

#include "api/option.h"
#include "api/report.h"
#include "experiments/ci/baseline.h"

namespace ptolab::api {

struct BaselineOptions {
  std::string path;
  std::optional<double> max_slowdown;
  bool update = false;
};
OptionTable options_of(BaselineOptions& options);

struct BaselineVerdict {
  nlohmann::ordered_json json() const;
  void add_to(Report& report) const;
  double change_percent() const { return 100 * (entry.time_us / stored_us - 1); }
  double allowed_percent() const;
  bool passed() const { return change_percent() <= allowed_percent(); }

  const BaselineOptions& options;
  BaselineEntry entry;
  double stored_us;
};

class BaselineGate {
 public:
  /// Before any run: throws InputError for options or a file that would be refused after it.
  explicit BaselineGate(const BaselineOptions& options);

  bool is_on() const { return !options_.path.empty(); }
  /// For a run that is not faulty.
  BaselineVerdict judge(const BaselineEntry& entry);
  /// Writes the times that were judged, if that was asked for.
  void store() const;

 private:
  const BaselineOptions& options_;
  std::optional<Baseline> stored_;
  std::vector<BaselineEntry> new_entries_;
};

}  // namespace ptolab::api
