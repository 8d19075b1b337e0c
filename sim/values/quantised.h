#pragma once

#include "sim/values/tile_values.h"

namespace ptolab {

/// The accumulator's elements after the fix pipe's quantisation and ReLU, densely, as `wanted`. `tile` is the
/// op's first source, perhaps transposed.
std::vector<char> quantised(const ExecutedOp& op, CoreMemory& memory, const TileRef& tile, Element wanted);

}  // namespace ptolab
