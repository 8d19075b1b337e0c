// Does a search's jobs in worker processes, but none whose reply the journal has.
#pragma once

#include <climits>

#include "experiments/tuning/tune.h"
#include "support/journal.h"

namespace ptolab {

struct Jobs {
  size_t count = 0;
  /// A hash of all that a job's reply depends on.
  std::function<std::string(size_t)> key_of;
  /// Is called in the workers, and gives one line.
  std::function<std::string(size_t)> work;
  /// Gets each outcome, and whether it came from the journal. Returns whether the journal may keep it.
  std::function<bool(size_t, const JobOutcome&, bool resumed)> take;
  int most_workers = INT_MAX;
};

class JobRunner {
 public:
  /// `identity` tells this search from others, to name its journal.
  JobRunner(const std::string& identity, const TuneOptions& options);
  JobRunner(const JobRunner&) = delete;
  ~JobRunner();

  /// A job whose worker dies is done once more, with no other beside it, since memory may have run out.
  void run(const Jobs& jobs);
  /// Drops a journal that nobody asked for, unless a job failed: the next search then does only that one.
  void finish();

 private:
  void deliver(const Jobs& jobs, size_t job, const JobOutcome& outcome);

  const TuneOptions& options_;
  std::optional<Journal> journal_;
  bool is_users_file_ = false;  ///< The journal was named, and existed before.
  bool any_failed_ = false;
};

}  // namespace ptolab
