#pragma once

#include "compiler/passes/task_graph.h"

namespace ptolab::graphs {

/// Joins the tasks of a graph's kernels, in an order in which they can run.
class TaskAssembly {
 public:
  TaskAssembly(std::string name, std::vector<GraphParameter> buffers)
      : first_scratch_(static_cast<int>(buffers.size())), graph_{std::move(name), std::move(buffers)} {}

  /// The tasks number their `scratch` on from the buffers. Kernels share scratch where its type and size
  /// allow.
  void add(std::vector<Task> tasks, const std::vector<GraphParameter>& scratch);
  /// Lets each task wait for the last to write what it uses, and for those that read what it writes.
  TaskGraph finish(const Limits& limits);

 private:
  int place_scratch(const GraphParameter& scratch, const std::vector<int>& taken);

  int first_scratch_;
  TaskGraph graph_;
};

}  // namespace ptolab::graphs
