// A5's vector functions: loops over registers, timed by their ports and dependences.
#pragma once

#include <optional>
#include <span>

#include "models/chip.h"
#include "models/interfaces.h"

namespace ptolab {

/// The instruction that does a one-step `arithmetic`.
VectorOp op_of(Arithmetic arithmetic);

/// The instructions that A5's library runs on each register of an elementwise op.
std::span<const VectorOp> register_steps(const Work& work);

/// Nothing if the chip has no ports, or if the op only moves data, so that UB alone limits it.
std::optional<Cost> function_cost(const Chip& chip, const Work& work);

}  // namespace ptolab
