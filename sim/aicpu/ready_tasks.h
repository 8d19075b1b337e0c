// The queues from which the schedulers fill their cores.
#pragma once

#include <deque>
#include <queue>
#include <tuple>

#include "sim/aicpu/graph.h"

namespace ptolab {

/// The tasks of one shape, by priority and then by arrival.
class ReadyTasks {
 public:
  void push(int task, double priority) { entries_.emplace(priority, --arrivals_, task); }
  bool empty() const { return entries_.empty(); }
  int front() const { return std::get<int>(entries_.top()); }
  void pop() { entries_.pop(); }

 private:
  std::priority_queue<std::tuple<double, int64_t, int>> entries_;
  int64_t arrivals_ = 0;
};

inline bool starts_together(const RuntimeTask& task) {
  return task.sync_start && task.blocks > 1 && task.shape() != TaskShape::Dummy;
}

struct TaskQueues {
  EnumArray<TaskShape, ReadyTasks, 4> of_shape;
  std::deque<int> together;  ///< Tasks whose blocks start together. They go before all others.

  bool any_for_cores() const {
    return !together.empty() || !of_shape[TaskShape::Mixed].empty() || !of_shape[TaskShape::Cube].empty() ||
           !of_shape[TaskShape::Vector].empty();
  }
};

}  // namespace ptolab
