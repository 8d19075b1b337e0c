// Recognises the left operand of a product that is the windows of a convolution, seen as a matrix.
#pragma once

#include "compiler/graph/dispatch_ir.h"

namespace ptolab::graphs {

struct WindowMatrix {
  TensorId source = 0;
  Extents strides;  ///< For each axis of the operand. The last two hold within a line and a run.
  Unfolding unfolding;
};

/// Nothing unless `operand` joins axes of a strided view that a plain matrix could not.
std::optional<WindowMatrix> window_matrix_of(const TensorGraph& graph, TensorId operand);

}  // namespace ptolab::graphs
