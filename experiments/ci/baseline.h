// Stored times to hold later runs against. One JSON file has an entry for each kernel and set of conditions.
#pragma once

#include "hw/workload/workload.h"

namespace ptolab {

struct BaselineEntry {
  std::string file;
  /// Times are comparable only if these agree. The compiler's choices are not among them: a slowdown that
  /// they cause is one to catch.
  std::string chip, model, source, conditions;
  double time_us = 0;
};

BaselineEntry baseline_entry(const Workload& workload, const RunRequest& request, const RunResult& result);

/// The stored time for the same file and conditions. `path` may also hold the output of `run --json`. Throws
/// InputError, listing what there is, if there is none.
double baseline_time_us(const std::string& path, const BaselineEntry& entry);

/// Adds or replaces the entry, and makes the file if there is none.
void store_baseline(const std::string& path, const BaselineEntry& entry);

/// Throws InputError if store_baseline would leave the file alone, since it is no baseline.
void require_updatable_baseline(const std::string& path);

}  // namespace ptolab
