#pragma once

#include <set>

#include "compiler/graph/tensor_builder.h"

namespace ptolab::graphs {

/// One attention, as the graph spells it.
struct AttentionMatch {
  TensorId result = 0;
  Term q, k, v;  ///< k is still transposed.
  std::vector<Term> masks;
  double scale = 1;
  double early_scale = 1;  ///< What q and k are multiplied by ahead of their product.
  bool zeroes_empty_rows = false;
  bool rounds_scores = false;  ///< To f16, before anything else is done to them.
  int query_axis = 0;          ///< Of the result.
  std::set<TensorId> inner;
};

/// The match's result, as one primitive and the views around it.
Term attention_of(const AttentionMatch& match, TensorBuilder& builder);

}  // namespace ptolab::graphs
