#pragma once

#include "compiler/graph/onnx/model.h"

namespace ptolab::graphs {

/// Moves each node before its first user, so nodes that are in order stay as they are. Throws InputError for
/// a cycle.
void sort_nodes(OnnxModel& model);

}  // namespace ptolab::graphs
