#pragma once

#include "compiler/passes/task_graph.h"
#include "models/conditions.h"

namespace ptolab::api {

/// A line for a report with a card's times, if the simulator would run the graph in another way.
inline std::string_view stream_note(const TaskGraph& graph, LaunchMode launch) {
  return graph.tasks.size() > 1 && launch == LaunchMode::Single
             ? "the card ran the tasks in one stream, but the simulator on the AICPU; --launch stream makes "
               "them alike\n"
             : "";
}

}  // namespace ptolab::api
