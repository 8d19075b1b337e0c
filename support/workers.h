// Jobs in forked processes. SystemC allows one simulation in a process at a time, and a job that crashes or
// hangs must not take the rest with it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ptolab {

struct WorkerOptions {
  int count = 0;            ///< 0 for one on each core that this process may use.
  double timeout_s = 3600;  ///< For one job.
};

struct JobOutcome {
  std::string reply;
  std::string failure;  ///< If not empty, there is no reply: the worker crashed, hung or threw.
  bool timed_out = false;
};

/// How many cores this process may use.
int usable_cores();

/// Workers are forked when first needed, so `work` sees the caller's memory as it was then. They run nothing
/// but `work`, and end with the pool or with the calling thread, however that ends.
class WorkerPool {
 public:
  using Work = std::function<std::string(const std::string& job)>;

  WorkerPool(Work work, WorkerOptions options);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  /// Asks `make_job` for jobs 0 to `count` - 1 as workers come free, skipping those for which it gives
  /// nothing, and reports each to `on_done` as it ends. Both run in the caller's thread and may throw, as may
  /// check_interrupt().
  void run(size_t count, const std::function<std::optional<std::string>(size_t)>& make_job,
           const std::function<void(size_t, const JobOutcome&)>& on_done);

 private:
  struct Worker;

  void start(Worker& worker);
  std::optional<JobOutcome> collect(Worker& worker);

  Work work_;
  WorkerOptions options_;
  std::vector<Worker> workers_;
};

}  // namespace ptolab
