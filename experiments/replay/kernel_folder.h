#pragma once

#include "compiler/driver/kernel_source.h"
#include "compiler/passes/compile.h"
#include "sim/aicpu/graph.h"
#include "sim/interpreter/executable.h"

namespace ptolab {

struct FolderKernel {
  FolderKernel(KernelSource read, const CompileOptions& options);

  KernelSource source;
  Compiled compiled;
  Executable executable;
};

/// The .pto files in a folder and below it, by the functions that they define.
class KernelFolder {
 public:
  KernelFolder(const std::string& path, const Limits& limits);

  /// Whether the first file states A5.
  bool is_for_a5() const;
  /// The task's kernel, compiled. Throws InputError if there is none, or it does not fit the task's cores.
  std::unique_ptr<FolderKernel> load(const RuntimeGraph& graph, const RuntimeTask& task, const Chip& chip,
                                     const CompileOptions& options) const;

 private:
  struct File {
    std::string path;
    std::string text;
  };

  std::string path_;
  Limits limits_;
  std::vector<File> files_;
  std::multimap<std::string, size_t> functions_;
};

}  // namespace ptolab
