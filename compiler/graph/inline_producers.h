// Makes one fused kernel, by following a primitive's operands for as long as they can be computed in its
// tiles.
#pragma once

#include <set>

#include "compiler/graph/dispatch_ir.h"

namespace ptolab::graphs {

/// Beyond this a kernel gains little, while its tiles shrink and its synchronisation grows.
inline constexpr int kMostInlined = 128;

/// What one kernel is to compute: `source`, stored as the whole of `target` or, for a concatenation or a
/// scatter, as the part of it that `target` says.
struct KernelRoot {
  TensorId source = 0;
  TensorId target = 0;
  Extent offset;          ///< Of the part, in elements.
  bool scatters = false;  ///< `source` holds the updates of the scatter `target`.
};

struct Inlined {
  FusedKernel kernel;  ///< In place of buffers, its accesses name the primitives that must be in memory.
  std::set<TensorId> primitives;  ///< Those that it computes or looks through.
};

/// Primitives that are `in_memory` are loaded, not computed, unless one is the root.
Inlined inline_producers(const TensorGraph& graph, const std::vector<bool>& in_memory,
                         const KernelRoot& root);

/// The primitive whose bytes `id` shares: itself, unless it is a reshape.
TensorId storage_of(const TensorGraph& graph, TensorId id);

}  // namespace ptolab::graphs
