// Which tasks may be staged on cores while their producers run, and when their doorbells ring.
#pragma once

#include "sim/aicpu/ready_tasks.h"
#include "sim/aicpu/run.h"

namespace ptolab {

class AicpuRuntime;

/// The methods that take `now` by reference add what they cost the calling thread.
class EarlyDispatch {
 public:
  explicit EarlyDispatch(AicpuRuntime& runtime);

  /// If not, the other methods must not be called.
  bool enabled() const { return !states_.empty(); }

  /// The task has been linked to producers of which some are unfinished.
  void linked(int task, double now);
  /// The dispatch's register has been written.
  void sent(int dispatch);
  /// Lets the task's staged blocks start, if nothing holds them any more.
  void ring(int task, double& now);
  /// Tells the task's consumers, if it allows that and all its blocks are now sure to run.
  void announce(int task, double& now);

  /// The tasks that may be staged. The first of each queue is not ready yet.
  TaskQueues& candidates();

 private:
  struct TaskState {
    int unannounced_producers = 0;  ///< Stays 0 if a producer does not allow early dispatch.
    int64_t sent = 0;
    bool announced = false;
    std::vector<int> staged;  ///< Dispatches that wait for their doorbells.
  };

  void add_candidate(int task, double now);
  bool is_ready(int task) const;

  AicpuRuntime& runtime_;
  std::vector<TaskState> states_;
  TaskQueues candidates_;
};

}  // namespace ptolab
