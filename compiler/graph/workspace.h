#pragma once

#include "compiler/graph/dispatch_ir.h"

namespace ptolab::graphs {

/// Lets a tensor between kernels take the workspace of one that no later kernel reads, if their elements are
/// of one type and one of the two is the larger for all values of the symbols. Workspaces become flat.
void reuse_workspace(Dispatch& dispatch);

}  // namespace ptolab::graphs
