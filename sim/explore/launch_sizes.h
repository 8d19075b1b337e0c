#pragma once

#include "compiler/ir/kernel.h"
#include "sim/arguments.h"

namespace ptolab {

/// Two blocks show most races between blocks, and four those that skip a neighbour.
inline constexpr int kUsualBlocks = 4;

/// The numbers of blocks to check a kernel on if nobody has said, in rising order. Just 1 if its blocks
/// cannot tell themselves apart.
std::vector<int> launch_sizes_to_check(const Kernel& kernel, const Arguments& arguments);

/// Whether it uses the number of blocks, and so is meant for more than one.
bool reads_block_count(const Kernel& kernel, const Arguments& arguments);

}  // namespace ptolab
