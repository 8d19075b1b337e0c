// Concatenations along the last axis, whose parts would each be stored in short pieces.
#pragma once

#include "compiler/graph/tensor_builder.h"

namespace ptolab::graphs {

/// The places `columns` along the last axis, which has them all. Kernels take them from whole rows in UB.
Term take_columns(Term x, const std::vector<int64_t>& columns);

/// As concat(). Parts that only reorder and negate the columns of one tensor, as in a rotary embedding,
/// become a gather, which joins its user's kernel. Narrow parts are joined as rows, and transposed.
Term joined(const std::vector<Term>& parts, int axis);

}  // namespace ptolab::graphs
