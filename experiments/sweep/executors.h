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

/// All are called in the caller's thread.
struct JobEvents {
  /// Before a command that reads the input files themselves starts. If this gives false, it is left out.
  std::function<bool(size_t)> may_start;
  /// Once the input files have been copied for commands that read the copies.
  std::function<void()> on_copied;
  std::function<void(size_t, const ProcessResult&)> on_done;
  std::function<void(const std::string&)> on_warning;
};

/// `workers` at a time; 0 for one on each core.
void run_locally(const SweepJobs& jobs, int workers, const JobEvents& events);

/// Through python/ptolab/dask_sweep.py, which sends the inputs to the workers. Throws MissingError if there
/// is no Dask, scheduler or usable worker, or if they go away.
void run_on_dask(const SweepJobs& jobs, const std::string& scheduler, double patience_s,
                 const JobEvents& events);

}  // namespace ptolab
