// The parts of a task graph that both a library and a compiled .pto store.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "compiler/passes/task_graph.h"

namespace ptolab {

nlohmann::json extent_json(const Extent& extent);
Extent extent_from(const nlohmann::json& terms);

/// Without a constant's contents.
nlohmann::json parameter_json(const GraphParameter& parameter);
GraphParameter parameter_from(const nlohmann::json& object);

/// Its kernel's name and its launch, without the kernel.
nlohmann::json task_json(const Task& task);
Task task_from(const nlohmann::json& object);

}  // namespace ptolab
