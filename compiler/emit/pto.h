#pragma once

#include "compiler/passes/task_graph.h"

namespace ptolab {

/// One module with the functions of every task. `extract_kernel` takes each back by its name. Comments above
/// it give the choices and, for a graph, each launch with its arguments. The module also gets `carried`, and
/// each function its launch size unless that is 1.
std::string emit_pto(std::span<const TaskGraph> graphs, const Attributes& carried = {});
inline std::string emit_pto(const TaskGraph& graph, const Attributes& carried = {}) {
  return emit_pto({&graph, 1}, carried);
}

/// Removes the launch size that emit_pto gave a kernel, and returns it.
std::optional<int> take_blocks(Kernel& kernel);

}  // namespace ptolab
