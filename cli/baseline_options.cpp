#include "cli/baseline_options.h"

#include <nlohmann/json.hpp>

#include "experiments/ci/baseline.h"

namespace ptolab {

constexpr double kDefaultSlowdownPercent = 2;

double BaselineOptions::allowed_percent() const { return max_slowdown_.value_or(kDefaultSlowdownPercent); }

void BaselineOptions::add_to(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {{"--baseline", "FILE.json", &path_, "Exit 1 if the run is slower than the time stored here"},
       {"--max-slowdown", "PERCENT", &max_slowdown_,
        fmt::format("How much slower than the baseline it may be; default {}", kDefaultSlowdownPercent)},
       {"--update-baseline", "", &update_, "Store this run's time in the baseline"}});
}

void BaselineOptions::require_usable() const {
  if (path_.empty() && (update_ || max_slowdown_))
    fail("{} needs --baseline FILE.json", update_ ? "--update-baseline" : "--max-slowdown");
  if (update_) require_updatable_baseline(path_);
}

void BaselineOptions::judge(const Workload& workload, const RunRequest& request, const RunResult& result) {
  if (path_.empty() || !result.findings.empty()) return;
  if (!result.timing)
    fail("--baseline needs a time, but {}",
         result.worked ? "this device gives none" : "no tile op did any work");
  const BaselineEntry entry = baseline_entry(workload, request, result);
  time_us_ = entry.time_us;
  if (update_) store_baseline(path_, entry);
  stored_us_ = baseline_time_us(path_, entry);
}

void BaselineOptions::add_to_json(nlohmann::ordered_json& object) const {
  if (!stored_us_) return;
  object["baseline"] = {{"time_us", *stored_us_},
                        {"change_percent", change_percent()},
                        {"max_slowdown_percent", allowed_percent()},
                        {"passed", passed()},
                        {"updated", update_}};
}

bool BaselineOptions::report(bool quiet) const {
  if (!stored_us_) return true;
  if (!quiet && update_) fmt::print("\nbaseline: stored in {}\n", path_);
  if (!quiet && !update_)
    fmt::print("\nbaseline: {:+.2f}% against {:.3f} us\n", change_percent(), *stored_us_);
  if (!passed())
    print_diagnostic(fmt::format(
        "{}: error: {:.3f} us is {:.2f}% slower than the baseline of {:.3f} us; --max-slowdown is {}\n",
        path_, time_us_, change_percent(), *stored_us_, allowed_percent()));
  return passed();
}

}  // namespace ptolab
