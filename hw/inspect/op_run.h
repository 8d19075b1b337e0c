#pragma once

#include "hw/device/device.h"

namespace ptolab {

/// What is run once more, to look at its values.
struct InspectedRun {
  const TaskGraph& graph;
  const Chip& chip;
  const RunRequest& request;
};

/// One execution of one op.
struct OpRun {
  int task = 0;
  std::string_view op;  ///< Such as "pto.tload".
  Location where;
  int32_t core = 0;  ///< See number_of().
  /// How often this core has run the op before. Copies that the compiler made of it count as the same op.
  int64_t iteration = 0;
  int64_t order = 0;  ///< Among all executions of the run.
};

}  // namespace ptolab
