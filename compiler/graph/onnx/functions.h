// The functions that a model defines for itself.
#pragma once

#include "compiler/graph/onnx/model.h"
#include "support/limits.h"

namespace ptolab::graphs {

struct OnnxFunction {
  int64_t opset = 0;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, OnnxAttribute> defaults;
  std::vector<OnnxNode> nodes;
};

/// By the `op` of the nodes that call them.
using OnnxFunctions = std::map<std::string, OnnxFunction>;

/// Puts each function's nodes in the place of its calls. Throws InputError for recursion, and for calls that
/// are nested too deep or would give more than a text file may hold.
void inline_functions(OnnxModel& model, const OnnxFunctions& functions, const Limits& limits);

}  // namespace ptolab::graphs
