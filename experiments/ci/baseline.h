// Stored times to hold later runs against. One JSON file has an entry for each kernel and set of conditions.
#pragma once

#include <array>

#include "hw/workload/workload.h"

namespace ptolab {

struct BaselineEntry {
  std::string file;
  /// Times are comparable only if these agree. The compiler's choices are not among them: a slowdown that
  /// they cause is one to catch.
  std::string chip, model, source, conditions;
  double time_us = 0;
  std::optional<RunConditions> timed_under;  ///< Of a run just made; `conditions` has them as words.
};

BaselineEntry baseline_entry(const Workload& workload, const RunRequest& request, const RunResult& result);

/// The times of a baseline, or that of the output of `run --json`.
class Baseline {
 public:
  using Key = std::array<std::string, 5>;

  explicit Baseline(std::string path);
  /// For the same file and conditions. Throws InputError, listing what there is, if there is none.
  double time_us(const BaselineEntry& entry) const;

 private:
  std::string path_;
  std::map<Key, BaselineEntry> entries_;
  bool is_one_run_ = false;
  std::optional<RunConditions> conditions_of_run_;
};

/// Adds or replaces the entries, and makes the file if there is none.
void store_baseline(const std::string& path, const std::vector<BaselineEntry>& entries);

/// Throws InputError if store_baseline would leave the file alone, since it is no baseline.
void require_updatable_baseline(const std::string& path);

}  // namespace ptolab
