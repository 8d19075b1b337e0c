#pragma once

#include "compiler/cpp/lifting.h"
#include "lifter/prepare/side.h"

namespace ptolab::lifter {

/// What the file says of a kernel before any of its calls is inlined.
struct AsWritten {
  std::optional<int64_t> blocks;
  Parameters words;  ///< Of kernel_entry. They are arguments even if they are not used.
};

/// Finishes the sides, and builds one function of them: two become its sections. `kernel.entry` says how.
void lift_kernel(std::vector<Side>& sides, const AsWritten& written, const LiftRequest& request,
                 const Tools& tools, LiftedKernel& kernel);

}  // namespace ptolab::lifter
