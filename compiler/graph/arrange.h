#pragma once

#include "compiler/graph/dispatch_ir.h"

namespace ptolab::graphs {

/// Merges dimensions that every access walks as one, then puts last the two that a tile should span: the
/// columns contiguous in memory, and one of the two reduced if any dimension is. A scan runs down the rows.
void arrange_dimensions(FusedKernel& kernel);

}  // namespace ptolab::graphs
