#pragma once

#include "compiler/ir/kernel.h"
#include "sim/arguments.h"

namespace ptolab {

/// The numbers of blocks to check a kernel on if nobody has said, in rising order. Just 1 if its blocks
/// cannot tell themselves apart.
std::vector<int> launch_sizes_to_check(const Kernel& kernel, const Arguments& arguments);

}  // namespace ptolab
