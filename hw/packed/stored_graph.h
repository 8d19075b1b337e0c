// A compiled graph as bytes, which a library holds for the runtime.
#pragma once

#include "compiler/passes/task_graph.h"

namespace ptolab {

struct StoredGraph {
  TaskGraph graph;
  Chip chip;
  bool check = true;     ///< On the simulator.
  bool returns = false;  ///< The last parameter takes the scalar that the entry returns.
};

std::string store_graph(const StoredGraph& stored);
/// Each task's text is then the compiled one. Throws InputError for a newer format.
StoredGraph restore_graph(std::string_view bytes);

}  // namespace ptolab
