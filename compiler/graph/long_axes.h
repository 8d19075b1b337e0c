// Reductions and scans that would keep few cores busy, cut into pieces that keep them all.
#pragma once

#include "compiler/graph/tensor_builder.h"

namespace ptolab::graphs {

/// As reduce().
Term reduce_on_all_cores(MapOp op, Term x, std::vector<int> axes);
/// The running sums of f32 or i32.
Term scan_on_all_cores(Term x, int axis, bool exclusive, bool reverse);

}  // namespace ptolab::graphs
