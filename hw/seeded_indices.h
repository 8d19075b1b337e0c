#pragma once

#include "hw/device.h"

namespace ptolab {

/// Whether `--seed` has made up an integer tensor that is more than zeros.
bool has_seeded_integers(const std::vector<GraphParameter>& parameters, const Arguments& arguments);

/// Narrows the range of those tensors until the indices that the graph computes from them lie inside their
/// axes. If no range does, the arguments stay as they are.
Arguments with_indices_in_bounds(const TaskGraph& graph, const Chip& chip, const Arguments& arguments,
                                 const Limits& limits);

}  // namespace ptolab
