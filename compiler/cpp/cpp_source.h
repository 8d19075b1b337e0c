// Reads the kernels of a C++ file, through the lifter.
#pragma once

#include "compiler/cpp/lifting.h"
#include "compiler/ir/ir.h"
#include "support/input.h"
#include "support/limits.h"

namespace ptolab {

/// One kernel, with all that it was read from.
struct CppSource {
  std::vector<CppFile> files;
  CppSettings settings;
  std::map<std::string, std::string> files_read;  ///< As in LiftAnswer.
  LiftedKernel kernel;

  /// Its ops and functions are located in the C++.
  Module module(const Limits& limits) const;
  /// Changes with the files, their headers, the settings and the entry.
  std::string fingerprint() const;
};

/// At least one. Fills in the files and limits of `request`, and counts the headers as inputs of the command.
/// Throws InputError if the whole file is refused, and MissingError if there is no lifter.
std::vector<CppSource> read_cpp(const Input& file, LiftRequest request, const Limits& limits);

}  // namespace ptolab
