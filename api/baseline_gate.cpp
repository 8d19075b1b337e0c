#include "api/baseline_gate.h"

#include <nlohmann/json.hpp>

#include "experiments/ci/baseline.h"

namespace ptolab::api {

constexpr double kDefaultSlowdownPercent = 2;

OptionTable options_of(BaselineOptions& options) {
  return {{"--baseline", "FILE.json", &options.path, "Exit 1 if the run is slower than the time stored here",
           kInput},
          {"--max-slowdown", "PERCENT", &options.max_slowdown,
           fmt::format("How much slower than the baseline it may be; default {}", kDefaultSlowdownPercent)},
          {"--update-baseline", "", &options.update, "Store this run's time in the baseline"}};
}

void require_usable(const BaselineOptions& options) {
  if (options.path.empty() && (options.update || options.max_slowdown))
    fail("{} needs --baseline FILE.json", options.update ? "--update-baseline" : "--max-slowdown");
  if (options.update) require_updatable_baseline(options.path);
}

BaselineVerdict::BaselineVerdict(const BaselineOptions& options, const Workload& workload,
                                 const RunRequest& request, const RunResult& result)
    : options_(options), allowed_percent_(options.max_slowdown.value_or(kDefaultSlowdownPercent)) {
  if (!result.timing)
    fail("--baseline needs a time, but {}",
         result.worked ? "this device gives none" : "no tile op did any work");
  const BaselineEntry entry = baseline_entry(workload, request, result);
  time_us_ = entry.time_us;
  if (options.update) store_baseline(options.path, entry);
  stored_us_ = baseline_time_us(options.path, entry);
}

nlohmann::ordered_json BaselineVerdict::json() const {
  return {{"time_us", stored_us_},
          {"change_percent", change_percent()},
          {"max_slowdown_percent", allowed_percent_},
          {"passed", passed()},
          {"updated", options_.update}};
}

void BaselineVerdict::add_to(Report& report) const {
  if (options_.update)
    report.say("\nbaseline: stored in {}\n", options_.path);
  else
    report.say("\nbaseline: {:+.2f}% against {:.3f} us\n", change_percent(), stored_us_);
  if (!passed())
    report.reject(
        kExitFaulty, options_.path,
        fmt::format("{:.3f} us is {:.2f}% slower than the baseline of {:.3f} us; --max-slowdown is {}",
                    time_us_, change_percent(), stored_us_, allowed_percent_));
}

}  // namespace ptolab::api
