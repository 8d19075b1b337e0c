// Which of a kernel's results rest on what on-chip memory held before the launch. A kernel may load 8 rows,
// multiply 16 and store 16; on a card, the other 8 can then be anything.
#pragma once

#include "hw/device/device.h"

namespace ptolab {

struct StaleOutputs {
  RunResult result;  ///< With on-chip memory that starts as zeros.
  /// For each output, a byte for each element, which is 1 if it is stale. Empty if none is.
  std::vector<std::string> stale;
};

/// Computes the request's outputs, without the checker or a time. Those of a .pto kernel are computed again
/// from other contents of on-chip memory. A graph's must not depend on them, so none of those is excused.
StaleOutputs evaluate_with_stale_bytes(const TaskGraph& graph, const Chip& chip, RunRequest request);

}  // namespace ptolab
