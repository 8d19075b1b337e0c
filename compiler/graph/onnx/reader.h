#pragma once

#include "compiler/graph/onnx/model.h"
#include "support/limits.h"

namespace ptolab::graphs {

struct OnnxFile {
  std::string bytes;
  bool is_text = false;
  std::string folder;  ///< Where its external data lies.
};

OnnxModel read_onnx(const OnnxFile& file, const Limits& limits);

}  // namespace ptolab::graphs
