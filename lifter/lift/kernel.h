#pragma once

#include "compiler/cpp/lifting.h"
#include "lifter/prepare/side.h"

namespace ptolab::lifter {

/// Finishes the sides, and builds one function of them: two become its sections. `kernel.entry` says how.
void lift_kernel(std::vector<Side>& sides, std::optional<int64_t> blocks, const LiftRequest& request,
                 const Tools& tools, LiftedKernel& kernel);

}  // namespace ptolab::lifter
