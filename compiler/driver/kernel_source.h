#pragma once

#include "compiler/cpp/cpp_source.h"
#include "compiler/ir/cpp_spelling.h"
#include "compiler/ir/kernel.h"
#include "compiler/ir/own_attributes.h"
#include "models/chip.h"
#include "support/input.h"

namespace ptolab {

inline std::string default_chip_name(Arch arch) { return arch == Arch::A5 ? "950pr" : "910b2"; }

/// Whether the name ends in .onnx or .onnxtxt, in any letter case; and whether in the latter.
bool is_graph_file(const std::string& path);
bool is_graph_text(const std::string& path);

struct SourceOptions {
  std::string chip;  ///< A name or a file. Empty for the one that the file carries, or the default of its
                     ///< architecture.
  std::vector<std::string> chip_overrides;
  std::string entry;
  Limits limits;
  CppSettings cpp;
};

/// A .pto file as parsed, or one kernel of a C++ file as lifted, with the chip that it is meant for.
struct ModuleSource {
  std::string path;
  std::string text;
  Chip chip;
  Module module;
  std::shared_ptr<const CppSource> cpp;

  bool carries_graph() const { return module.attributes.find(kGraphAttribute) != nullptr; }
};

/// A kernel as read from text, with the chip that it is meant for.
struct KernelSource {
  std::string path;
  std::string text;
  Chip chip;
  Kernel kernel;
  std::optional<int> blocks;             ///< The launch size that it was compiled for.
  std::shared_ptr<const CppSource> cpp;  ///< Null unless `text` is C++.

  /// The module that `kernel` was taken from, read anew.
  Module module(const Limits& limits) const;
  /// Changes with all that the kernel was read from.
  std::string fingerprint() const;

  /// Runs `action`. An InputError that has a line gets this file's name and that line's text.
  template <class Action>
  decltype(auto) locating_errors(Action&& action) const {
    try {
      return action();
    } catch (InputError& error) {
      if (error.location.line > 0) error.attach(path, text);
      respell(error);
      throw;
    }
  }
};

/// Of a C++ file, this is the kernel that the options choose.
ModuleSource load_module(const Input& file, const SourceOptions& options = {});
/// A kernel of a C++ file, or why it cannot be read.
struct CppKernel {
  std::string name;
  std::optional<InputError> refusal;
  ModuleSource source;
};
/// Every kernel of the file, unless the options name an entry.
std::vector<CppKernel> load_cpp_kernels(const Input& file, const SourceOptions& options);

/// The entries that take the file's kernels. A graph that it carries counts as one.
std::vector<std::string> kernel_names(const ModuleSource& source);
/// Of a file that carries a graph, this is one kernel, without the rest.
KernelSource kernel_of(ModuleSource source, const SourceOptions& options = {});

KernelSource parse_kernel(std::string path, std::string text, const SourceOptions& options = {});
/// For a chip that is loaded already. Of the options, those on the chip have no effect.
KernelSource load_kernel_for(const Chip& chip, const Input& file, const SourceOptions& options = {});
KernelSource parse_kernel_for(const Chip& chip, std::string path, std::string text,
                              const SourceOptions& options = {});
KernelSource load_kernel(const std::string& path, const SourceOptions& options = {});

}  // namespace ptolab
