#pragma once

#include "compiler/graph/tensor_ir.h"

namespace ptolab::graphs {

/// If `mask`, of shape [batch..., queries, keys], is 0 where key <= query + offset and hugely negative
/// elsewhere: that offset. It is told from the formula, or from the contents of a constant.
std::optional<Extent> causal_offset(const TensorGraph& graph, TensorId mask);

}  // namespace ptolab::graphs
