#pragma once

#include <cstdint>
#include <optional>

#include "lifter/prepare/simplifier.h"

namespace ptolab::lifter {

/// The number of blocks with which the file's launchers start the kernel, if they agree on a constant.
std::optional<int64_t> launch_size(llvm::Function& kernel, Simplifier& simplifier);

}  // namespace ptolab::lifter
