#pragma once

#include "compiler/analysis/op_timeline.h"
#include "compiler/analysis/vector_calls.h"
#include "models/estimate/loop_estimate.h"

namespace ptolab {

/// A tile op at its largest, and how often it runs in one pass through the scope `outer`.
CountedWork work_of_node(const Timeline& timeline, const Node& node, int outer, const VectorCalls& calls);

struct NodeTime {
  double busy = 0;     ///< On its pipe, in one pass through the scope.
  double latency = 0;  ///< From then until its result can be used.
};
/// On an idle chip. Both are 0 for a node that is no tile op.
NodeTime time_of_node(const Timeline& timeline, const Node& node, int outer, const VectorCalls& calls,
                      const Chip& chip);

/// The tile ops of one iteration of a loop, each at its largest.
std::vector<CountedWork> work_of_iteration(const Timeline& timeline, int loop, const VectorCalls& calls);

}  // namespace ptolab
