#pragma once

#include "hw/device/device.h"

namespace ptolab {

/// The kernel without one inserted flag pair or barrier, which the checker did not miss.
struct Survivor {
  Location where;
  std::string what;  ///< Such as "flag MTE2->V".
};

struct Mutations {
  int tried = 0;
  std::vector<Survivor> survivors;
};

/// Deletes each flag pair and barrier that the synchroniser inserted, one at a time, and explores the rest
/// for races. A survivor is either unneeded or guards a case that the exploration does not reach.
Mutations mutate(const Compiled& compiled, const Chip& chip, const RunRequest& request);

}  // namespace ptolab
