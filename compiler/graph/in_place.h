// Outputs that share an input's buffer, as a cache of keys and values does.
#pragma once

#include "compiler/graph/contract.h"
#include "compiler/graph/tensor_ir.h"

namespace ptolab::graphs {

/// Notes in each output that a pair names the input that it continues. Both names of a pair may hold one `*`.
/// Throws InputError for a pair that names nothing, and for a tensor that is named twice.
void pair_in_place(OnnxModel& model, const std::map<std::string, std::string>& inputs_by_output);

/// Makes each such input the leading block of its output, so that only what is new is stored. Throws
/// InputError unless the output is the input with something appended, or with some elements replaced.
void keep_in_place(TensorGraph& graph, const std::vector<GraphParameter>& signature);

}  // namespace ptolab::graphs
