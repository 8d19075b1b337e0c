// A tuning table: a CSV file with the best schedule found for each kernel and chip.
#pragma once

#include "experiments/tuning/tune.h"

namespace ptolab {

/// Fills `options.tuned` with the rows for the chip that `source` names, and `options.table_hash`. The hash
/// is of the schedules, not of how they were saved.
void read_tuning_table(const std::string& path, BuildOptions& options, const SourceOptions& source);

/// The rows for this chip and launch that are for none of the kernels, each as its key's start and its
/// kernel.
std::vector<std::string> unmatched_rows(const std::string& path, const std::vector<KernelKnobs>& kernels,
                                        const Chip& chip, LaunchMode launch);

/// Enters the fastest of the graph's own candidates, in the rows of the same kernels and chip or in new ones.
/// Every other line and column stays as it is. Makes the file if there is none.
void update_tuning_table(const std::string& path, const Tuning& tuning, const Chip& chip, LaunchMode launch);

}  // namespace ptolab
