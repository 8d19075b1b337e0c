// What a capture lacks: scalar arguments and the contents of tensors.
#pragma once

#include "compiler/passes/task_graph.h"
#include "sim/aicpu/graph.h"
#include "sim/arguments.h"

namespace ptolab {

/// {"version": 1,
///  "kernels": {"q_proj": {"arg5": 0}},        for every task of a kernel
///  "tasks":   {"8589934600": [512, 1024]},    for one task, by name or as its scalars in order
///  "tensors": {"7457825735488231288": "lengths.npy"}}
class SideFile {
 public:
  /// An empty `path` gives nothing. Refuses kernels, tasks and tensors that the graph lacks.
  SideFile(const std::string& path, const RuntimeGraph& graph, const Limits& limits);

  /// The arguments of a task, of which `views` has the tensor for each pointer, or null.
  Arguments bind(const RuntimeTask& task, const Kernel& kernel, const std::vector<const TaskArgument*>& views,
                 const Arguments& known);

 private:
  struct Values {
    std::vector<std::pair<std::string, std::string>> named;
    std::vector<std::string> scalars;
  };

  void apply(const Values& values, const Kernel& kernel, const Arguments& known, Arguments& arguments);
  Argument argument_for(const KernelParameter& parameter, const std::string& text);

  std::string path_;
  const RuntimeGraph& graph_;
  Limits limits_;
  std::map<std::string, Values> kernels_;
  std::map<uint64_t, Values> tasks_;
  std::map<uint64_t, std::string> tensors_;
  std::map<std::tuple<std::string, Element, int64_t>, Argument> loaded_;  ///< By file, type and first byte.
};

}  // namespace ptolab
