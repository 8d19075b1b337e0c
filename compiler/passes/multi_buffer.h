#pragma once

#include "compiler/ir/kernel.h"
#include "models/chip.h"

namespace ptolab {

/// As a number of buffers: let the cost estimate choose one for each loop.
inline constexpr int kAutoBuffers = 0;
inline constexpr int kMostBuffers = 8;

/// Lets tiles that one pipe fills and another empties in each iteration rotate through `buffers` slots. It
/// unrolls their loop and gives each copy tiles of its own; placement, which must follow, puts those at
/// different addresses. A stated number binds the placer. An automatic one gives way if space runs out.
/// `rotating` has the indices of the loops that go round slots already, to which `auto` adds none.
void multi_buffer(Program& program, const Chip& chip, int buffers, std::span<const Value> rotating = {});

}  // namespace ptolab
