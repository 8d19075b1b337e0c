// What a device needs of a C++ kernel to build the user's own files.
#pragma once

#include "compiler/cpp/lifting.h"

namespace ptolab {

struct WrittenCpp {
  std::vector<CppFile> files;
  CppSettings settings;
  CppEntry entry;
  std::map<std::string, std::string> files_read;  ///< As in LiftAnswer.
  /// Whether the user asked for none of our passes, so that the files still are the kernel to run.
  bool is_unchanged = true;
};

}  // namespace ptolab
