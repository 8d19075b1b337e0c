#pragma once

#include "compiler/graph/tensor_ir.h"

namespace ptolab::graphs {

/// Replaces what depends on constants alone by its value. Lowering has done so for small tensors only, so
/// that operators could still see how a weight was made. Views of constants stay views.
void fold_constants(TensorGraph& graph);

}  // namespace ptolab::graphs
