#pragma once

#include "cli/command.h"
#include "hw/workload/workload.h"

namespace ptolab {

/// The part of `run` that holds a time against a stored one.
class BaselineOptions {
 public:
  void add_to(std::vector<Option>& options);
  /// Before the run: throws InputError for options or a file that would be refused after it.
  void require_usable() const;
  /// Compares, or stores if that was asked for. A faulty run does neither.
  void judge(const Workload& workload, const RunRequest& request, const RunResult& result);
  void add_to_json(nlohmann::ordered_json& object) const;
  /// Prints the verdict, unless `quiet`, and an error if the threshold was missed. Returns whether it was
  /// met.
  bool report(bool quiet) const;

 private:
  double change_percent() const { return 100 * (time_us_ / *stored_us_ - 1); }
  double allowed_percent() const;
  bool passed() const { return !stored_us_ || change_percent() <= allowed_percent(); }

  std::string path_;
  std::optional<double> max_slowdown_;
  bool update_ = false;
  double time_us_ = 0;
  std::optional<double> stored_us_;
};

}  // namespace ptolab
