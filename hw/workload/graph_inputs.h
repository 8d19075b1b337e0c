// Holds the tensors that a user gives against a graph's contract.
#pragma once

#include "compiler/graph/contract.h"
#include "sim/arguments.h"

namespace ptolab {

/// Gives the dimensions the values that the tensors have. Throws InputError if those disagree.
void bind_dimensions(const std::vector<GraphParameter>& parameters, Arguments& arguments);

/// Derives the dimensions from the tensors, makes up small ones for the rest, and checks shapes and indices.
/// With a seed, the inputs that are not given get random contents. Throws InputError.
Arguments complete_inputs(const graphs::Contract& contract, Arguments arguments,
                          std::optional<uint64_t> seed);

}  // namespace ptolab
