#pragma once

#include "compiler/analysis/op_timeline.h"
#include "compiler/analysis/vector_calls.h"
#include "models/estimate/loop_estimate.h"

namespace ptolab {

/// A tile op at its largest, and how often it runs in one pass through the scope `outer`.
CountedWork work_of_node(const Timeline& timeline, const Node& node, int outer, const VectorCalls& calls);

/// The tile ops of one iteration of a loop, each at its largest.
std::vector<CountedWork> work_of_iteration(const Timeline& timeline, int loop, const VectorCalls& calls);

}  // namespace ptolab
