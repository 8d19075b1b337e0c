#pragma once

#include "compiler/graph/operators/operator.h"

namespace ptolab::graphs {

struct Lowered {
  TensorGraph graph;
  std::map<std::string, TensorType> types;  ///< Of every named value.
  std::vector<IndexUse> index_uses;
};

/// Takes each node through its operator's function. Throws InputError, with the node's name and the reason,
/// for one that is unsupported or whose operands do not suit it.
/// Where a node ties a symbol, that is added to `tied` and the work goes on, so that one call finds many. The
/// result is then of no use: call again with the model's symbols resolved.
Lowered lower(const OnnxModel& model, TiedSymbols& tied);

}  // namespace ptolab::graphs
