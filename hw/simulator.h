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
/// They come from the kernel as written, so that every choice of the compiler is run on the same ones.
Arguments seeded_arguments(const Kernel& kernel, const Chip& chip, const RunRequest& request, uint64_t seed);

}  // namespace ptolab
