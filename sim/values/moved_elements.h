#pragma once

#include <functional>

#include "sim/executed_op.h"

namespace ptolab {

/// Calls `visit(address in the tile's memory, offset in GM)` for each element that a load or a store moves.
void for_each_moved_element(const ExecutedOp& op, const std::function<void(int64_t, int64_t)>& visit);

}  // namespace ptolab
