#pragma once

#include <set>

#include "compiler/driver/kernel_source.h"
#include "compiler/passes/compile.h"
#include "sim/aicpu/graph.h"
#include "sim/arguments.h"
#include "sim/interpreter/executable.h"

namespace ptolab {

/// What a task's tensors give each of a kernel's parameters.
struct TaskViews {
  std::vector<const TaskArgument*> views;  ///< Null for a scalar, and for a pointer without a tensor.
  Arguments sizes;                         ///< Given for the `shapes` that the runtime's entry reads.
  bool matched = true;                     ///< Otherwise no task shares what the kernel points to.
};

struct FolderKernel {
  FolderKernel(KernelSource read, const CompileOptions& options);
  FolderKernel(KernelSource read, Compiled built);

  TaskViews views_in(const RuntimeTask& task) const;

  KernelSource source;
  Compiled compiled;
  Executable executable;
  std::set<std::string> untyped;
};

/// The kernels in a folder and below it: .pto files by the functions that they define, and C++ files by their
/// names.
class KernelFolder {
 public:
  KernelFolder(const std::string& path, const SourceOptions& options);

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

  std::string cpp_file_named(const std::string& name) const;
  KernelSource read_pto(const std::string& entry, bool is_mixed, const Chip& chip) const;
  KernelSource read_cpp(const RuntimeGraph& graph, const RuntimeTask& task, const Chip& chip) const;

  std::string path_;
  SourceOptions options_;
  std::vector<File> files_;
  std::multimap<std::string, size_t> functions_;
  std::multimap<std::string, std::string> cpp_files_;  ///< By their names without the ending.
};

}  // namespace ptolab
