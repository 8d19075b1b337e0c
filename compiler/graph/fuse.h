#pragma once

#include "compiler/graph/dispatch_ir.h"

namespace ptolab::graphs {

/// Groups primitives into kernels. Chains of elementwise ops, views and gathers join the kernel that uses
/// them, around reductions along one set of axes, one scan, one product or one scatter. What several kernels
/// need is computed once. Each tensor between kernels gets a workspace of its own, after `signature`.
Dispatch fuse(TensorGraph graph, std::vector<GraphParameter> signature);

}  // namespace ptolab::graphs
