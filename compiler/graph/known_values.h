#pragma once

#include "compiler/graph/tensor_ir.h"

namespace ptolab::graphs {

/// The elements of a small tensor of whole numbers, if the compiler can tell them. Shapes and axes are such.
using KnownValues = std::optional<Extents>;

/// `known` has an entry for each primitive of `graph`, to which the operands of `primitive` refer.
KnownValues known_values_of(const Primitive& primitive, const TensorGraph& graph,
                            const std::vector<KnownValues>& known);

}  // namespace ptolab::graphs
