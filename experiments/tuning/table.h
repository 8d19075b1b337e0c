// A tuning table: a CSV file with the best schedule found for each kernel, by KernelKnobs::key.
#pragma once

#include "experiments/tune.h"

namespace ptolab {

/// Fills `options.tuned` and `options.table_hash`. The hash is of the schedules, not of how they were saved.
void read_tuning_table(const std::string& path, BuildOptions& options);

/// Enters the fastest of the graph's own candidates, in place of earlier entries for the same kernels. Makes
/// the file if there is none.
void update_tuning_table(const std::string& path, const Tuning& tuning, const Chip& chip);

}  // namespace ptolab
