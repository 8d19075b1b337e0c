#pragma once

#include "hw/device.h"
#include "sim/explore/explore.h"

namespace ptolab {

/// Runs the checker and values in one pass, and the timing model in another.
class Simulator final : public Device {
 public:
  RunResult run(const Compiled& compiled, const Chip& chip, const RunRequest& request) override;
};

/// Checks a kernel over many values of the arguments that are not given.
Exploration check_kernel(const Compiled& compiled, const Chip& chip, const RunRequest& request);

/// The request's arguments, with those that are not given made up so that the kernel does work.
Arguments seeded_arguments(const Compiled& compiled, const Chip& chip, const RunRequest& request,
                           uint64_t seed);

}  // namespace ptolab
