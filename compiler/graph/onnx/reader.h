#pragma once

#include "compiler/graph/onnx/model.h"
#include "support/limits.h"

namespace ptolab::graphs {

struct OnnxFile {
  std::string bytes;
  bool is_text = false;
  std::string path;        ///< External data lies beside it.
  bool in_memory = false;  ///< Then `path` is only a name.
};

/// The model, with its functions inlined and its nodes in order.
OnnxModel read_onnx(const OnnxFile& file, const Limits& limits);

}  // namespace ptolab::graphs
