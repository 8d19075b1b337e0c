#pragma once

#include "compiler/task_graph.h"

namespace ptolab {

/// One module with the functions of every task. `extract_kernel` takes each back by its name. Comments above
/// it give the choices and, for a graph, each launch with its arguments.
std::string emit_pto(const TaskGraph& graph);

}  // namespace ptolab
