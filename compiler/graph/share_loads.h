#pragma once

#include "compiler/graph/dispatch_ir.h"

namespace ptolab::graphs {

/// A longer row takes sweeps, in each of which all that leads to a reduction is loaded and computed again.
inline constexpr int64_t kLongestHeldRow = 16384;

/// Joins a vector kernel with one of the next few where both run over the same points, and the second loads
/// what the first loads or stores. The joined kernel has several stores. Runs before the dimensions are
/// arranged.
void share_loads(Dispatch& dispatch);

}  // namespace ptolab::graphs
