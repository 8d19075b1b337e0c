#pragma once

#include "compiler/graph/inline_producers.h"

namespace ptolab::graphs {

/// The kernel of an attention primitive. It reads its operands through their views where it can, and wants
/// them dense in memory otherwise. Heads that share their keys become rows of one tile if the strides allow.
Inlined attention_kernel(const TensorGraph& graph, const std::vector<bool>& in_memory, TensorId id);

}  // namespace ptolab::graphs
