// The part of `run` that holds a time against a stored one.
#pragma once

#include "api/option.h"
#include "api/report.h"
#include "hw/workload/workload.h"

namespace ptolab::api {

struct BaselineOptions {
  std::string path;
  std::optional<double> max_slowdown;
  bool update = false;
};
OptionTable options_of(BaselineOptions& options);

/// Before the run: throws InputError for options or a file that would be refused after it.
void require_usable(const BaselineOptions& options);

/// Compares a run that is not faulty, after storing it if that was asked for.
class BaselineVerdict {
 public:
  BaselineVerdict(const BaselineOptions& options, const Workload& workload, const RunRequest& request,
                  const RunResult& result);

  nlohmann::ordered_json json() const;
  void add_to(Report& report) const;

 private:
  double change_percent() const { return 100 * (time_us_ / stored_us_ - 1); }
  bool passed() const { return change_percent() <= allowed_percent_; }

  const BaselineOptions& options_;
  double allowed_percent_, time_us_, stored_us_;
};

}  // namespace ptolab::api
