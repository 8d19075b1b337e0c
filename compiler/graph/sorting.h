// The largest elements of each row, by the chip's sorting instructions.
#pragma once

#include "compiler/graph/inline_producers.h"
#include "compiler/graph/tensor_builder.h"

namespace ptolab::graphs {

inline constexpr int64_t kSortedRunLength = 32;
inline constexpr int64_t kLongestSortedRow = 2048;
inline constexpr int64_t kMostSortedAtOnce = 4096;

/// The length to which a row is padded in UB: a run, times a power of four.
int64_t sorted_span(int64_t width);

struct SortedRows {
  Term values;
  Term places;  ///< In f32.
};

/// Whether `largest_of_rows` takes these lengths.
bool can_sort(const Extent& length, const Extent& count);
/// The `count` largest of each row of a matrix of f32, in descending order. Equal ones keep their order.
SortedRows largest_of_rows(Term keys, int64_t count);

Inlined sort_kernel(const TensorGraph& graph, TensorId sort);

}  // namespace ptolab::graphs
