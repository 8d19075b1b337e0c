#pragma once

#include "hw/device/device.h"

namespace ptolab {

/// Narrows the range of the integers that `--seed` has made up, until the indices that the graph computes
/// from them lie inside their axes. Throws InputError, naming the inputs, if that does not help.
Arguments with_indices_in_bounds(const TaskGraph& graph, const Chip& chip, const Arguments& arguments,
                                 const Limits& limits);

}  // namespace ptolab
