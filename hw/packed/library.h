// `--emit lib`: a shared library with entries in TVM FFI's packed convention.
#pragma once

#include "hw/workload/workload.h"

namespace ptolab {

struct LibraryOptions {
  BuildOptions build;  ///< For the other functions of a .pto file.
  Limits limits;
  /// Export every public function of a .pto file that can run alone; else only those that its kernel calls.
  bool whole_file = true;
  bool check = true;  ///< Calls on the simulator run the checker.
};

struct PackedLibrary {
  std::string bytes;
  std::vector<std::string> symbols;
};

/// `graph` is the workload's build, and becomes the default entry too. Throws MissingError if there is no
/// C++ compiler.
PackedLibrary build_packed_library(const Workload& workload, const TaskGraph& graph,
                                   const LibraryOptions& options);

/// For a .pto file with several kernels, the name of the first; else nothing.
std::string first_of_several_kernels(const Input& file, const SourceOptions& options);

}  // namespace ptolab
