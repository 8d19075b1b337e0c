#pragma once

#include "compiler/graph/onnx/model.h"
#include "support/limits.h"

namespace ptolab::graphs {

struct OnnxFile {
  std::string bytes;
  bool is_text = false;
  std::string path;        ///< External data lies beside it.
  bool in_memory = false;  ///< Then `path` is only a name.
  /// If not 0, `bytes` is empty and so many are parsed straight from `path`, which keeps no second copy.
  int64_t unread_bytes = 0;
};

/// The model, with its functions inlined and its nodes in order.
OnnxModel read_onnx(const OnnxFile& file, const Limits& limits);

}  // namespace ptolab::graphs
