#include "api/baseline_gate.h"

#include <nlohmann/json.hpp>

namespace ptolab::api {

constexpr double kDefaultSlowdownPercent = 2;

OptionTable options_of(BaselineOptions& options) {
  return {{"--baseline", "FILE.json", &options.path, "Exit 1 if the run is slower than the time stored here",
           kInput},
          {"--max-slowdown", "PERCENT", &options.max_slowdown,
           fmt::format("How much slower than the baseline it may be; default {}", kDefaultSlowdownPercent)},
          {"--update-baseline", "", &options.update, "Store this run's time in the baseline"}};
}

BaselineGate::BaselineGate(const BaselineOptions& options) : options_(options) {
  if (!is_on() && (options.update || options.max_slowdown))
    fail("{} needs --baseline FILE.json", options.update ? "--update-baseline" : "--max-slowdown");
  if (options.update)
    require_updatable_baseline(options.path);
  else if (is_on())
    stored_.emplace(options.path);
}

BaselineVerdict BaselineGate::judge(const BaselineEntry& entry) {
  if (stored_) return {options_, entry, stored_->time_us(entry)};
  new_entries_.push_back(entry);
  return {options_, entry, entry.time_us};
}

void BaselineGate::store() const {
  if (!new_entries_.empty()) store_baseline(options_.path, new_entries_);
}

double BaselineVerdict::allowed_percent() const {
  return options.max_slowdown.value_or(kDefaultSlowdownPercent);
}

nlohmann::ordered_json BaselineVerdict::json() const {
  return {{"time_us", stored_us},
          {"change_percent", change_percent()},
          {"max_slowdown_percent", allowed_percent()},
          {"passed", passed()},
          {"updated", options.update}};
}

void BaselineVerdict::add_to(Report& report) const {
  if (options.update)
    report.say("\nbaseline: stored in {}\n", options.path);
  else
    report.say("\nbaseline: {:+.2f}% against {:.3f} us\n", change_percent(), stored_us);
  if (!passed())
    report.reject(
        kExitFaulty, options.path,
        fmt::format("{:.3f} us is {:.2f}% slower than the baseline of {:.3f} us for {}; --max-slowdown is {}",
                    entry.time_us, change_percent(), stored_us, entry.file, allowed_percent()));
}

}  // namespace ptolab::api
