#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace ptolab::graphs {

/// A bit for each label of an Einsum.
using LabelSet = uint64_t;

/// Up to this many operands the order is the best one. Beyond, it comes from a beam search.
inline constexpr size_t kMostOrderedExactly = 8;
inline constexpr size_t kMostContracted = 32;

struct ContractionOrder {
  /// The two tensors that each step joins. Operands are numbered first, then the result of each step.
  std::vector<std::pair<int, int>> steps;
  double multiplies = 0;
};

/// Joins `operands` two at a time with the fewest multiplies. A label is summed away as soon as neither
/// another tensor nor `kept` has it. `lengths` has an entry for each label.
ContractionOrder order_contractions(const std::vector<LabelSet>& operands, LabelSet kept,
                                    const std::vector<double>& lengths);

}  // namespace ptolab::graphs
