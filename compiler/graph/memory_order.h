// For formulas whose speed depends on the order in which a tensor lies in memory.
#pragma once

#include "compiler/graph/tensor_builder.h"

namespace ptolab::graphs {

/// A view of `x`, which then lies dense in memory.
Term strided(Term x, Extents shape, Extents strides);
/// The same values, from a tensor that lies in memory in this order of axes. Constant folding does that to a
/// constant.
Term in_memory(Term x);
/// Moves one axis, and keeps the order of the others.
Term moved_axis(Term x, int from, int to);
/// The right matrix of an int8 product, with k contiguous if so many `rows` on the left repay the copy.
Term ordered_for_int8(Term b, const Extent& rows);

}  // namespace ptolab::graphs
