#pragma once

#include "compiler/cpp/cpp_source.h"

namespace ptolab {

/// The C++ behind a compiled kernel, for the devices that build the user's own files.
struct WrittenCpp {
  std::shared_ptr<const CppSource> source;
  /// Whether the user asked for none of our passes, so that the files still are the kernel to run.
  bool is_unchanged = true;

  const CppEntry& entry() const { return source->kernel.entry; }
};

}  // namespace ptolab
