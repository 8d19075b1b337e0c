// 64-bit integers and uint32 on a vector unit that has neither.
#pragma once

#include <functional>

#include "compiler/graph/tensor_builder.h"

namespace ptolab::graphs {

inline bool is_wide_integer(Element element) { return size_of(element) == 8 || element == Element::U32; }

/// Whether the way in which `x` is made shows that int32 holds its values. Masks and positions are such.
bool fits_int32(Term x);

/// `sum` of wide integers, exactly. It takes int32, and adds up to `count` elements for each result.
Term sum_in_digits(Term x, const Extent& count, const std::function<Term(Term)>& sum);
/// As `reduce`.
Term reduce_wide_integers(MapOp op, Term x, const std::vector<int>& axes);

}  // namespace ptolab::graphs
