#pragma once

#include <unordered_map>

#include "compiler/graph/onnx/protos.h"
#include "support/error.h"

namespace ptolab::graphs {

using NodeLocations = std::unordered_map<const onnx::NodeProto*, Location>;

/// Fills `model` from the text syntax of ONNX 1.18, which libonnx 1.12 cannot parse, and says where each node
/// stands. Remarks, such as the producer and a function's types, are dropped. Throws InputError, located.
NodeLocations parse_onnx_text(std::string_view text, int nesting_limit, onnx::ModelProto& model);

}  // namespace ptolab::graphs
