// Where the commands of a sweep's points run.
#pragma once

#include <functional>
#include <set>

#include "support/process.h"

namespace ptolab {

struct SweepJobs {
  std::string program;                             ///< ptolab, on this machine.
  std::string folder;                              ///< The commands' working directory.
  std::vector<std::vector<std::string>> commands;  ///< Without the program.
  std::set<std::string> inputs;                    ///< The absolute paths of all that they read.
  double timeout_s = 0;                            ///< For each.
  std::string name;  ///< The same when a sweep resumes, and no other sweep's on this machine.
};

/// Is called in the caller's thread, once for each command, as it ends.
using OnJobDone = std::function<void(size_t, const ProcessResult&)>;

/// `workers` at a time; 0 for one on each core.
void run_locally(const SweepJobs& jobs, int workers, const OnJobDone& on_done);

/// Through python/ptolab/dask_sweep.py, which sends the inputs to the workers. Throws MissingError if there
/// is no Dask, scheduler or worker, or if they go away.
void run_on_dask(const SweepJobs& jobs, const std::string& scheduler, double patience_s,
                 const OnJobDone& on_done);

}  // namespace ptolab
