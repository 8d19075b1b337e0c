#pragma once

#include "compiler/analysis/buffers.h"
#include "compiler/passes/memory/packing.h"

namespace ptolab {

/// The packing of some buffers of one memory: item i is `buffers.list[chosen[i]]`. Buffers clash if they are
/// live together or are slots of one rotation; with `exclusive`, always.
PackingProblem packing_problem(const Program& program, const Chip& chip, const Timeline& timeline,
                               const Buffers& buffers, const std::vector<int>& chosen, bool exclusive);

}  // namespace ptolab
