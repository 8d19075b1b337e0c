#pragma once

#include "compiler/graph/tensor_ir.h"

namespace ptolab::graphs {

/// Replaces each softmax(scale q k^T + masks) v, whose inner values nothing else uses, by one primitive. The
/// graph must be pruned, and is so afterwards.
void find_attention(TensorGraph& graph);

}  // namespace ptolab::graphs
