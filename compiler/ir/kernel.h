#pragma once

#include "compiler/ir/ir.h"
#include "support/limits.h"

namespace ptolab {

struct KernelParameter {
  std::string name;
  Type type;
};

/// A view or a tile that the function was written to take. See entry_arguments.h.
struct DeclaredArgument {
  Value value = kNoValue;
  std::vector<Value> lowered;  ///< The arguments in its place: a pointer, and a size for each `?`.
};

/// A rule that the kernel as written breaks, other than a tile op's.
struct KernelBreach {
  Location location;
  std::string message;
};

/// The code of one core type, without sections, and with calls only to declared functions.
struct Program {
  CoreKind core = CoreKind::Vector;
  Function function;
  /// For each of the function's arguments, its place among the kernel's parameters.
  std::vector<int> parameters;
  std::vector<DeclaredArgument> declared;
};

/// What one launch runs: a cube program, a vector program, or both in that order.
struct Kernel {
  std::string name;
  Arch arch = Arch::A2A3;
  Attributes attributes;
  std::vector<KernelParameter> parameters;
  std::vector<Program> programs;
  /// Whether the two programs came from one function, which is printed as an entry that calls both.
  bool has_common_entry = false;
  std::vector<Function> declarations;  ///< Of the functions that it calls, but that the file does not define.
  std::vector<KernelBreach> breaches;  ///< Known once it is compiled.

  const Program* program_for(CoreKind core) const;
};

template <class Predicate>
bool any_op(const Kernel& kernel, Predicate&& matches) {
  return std::any_of(kernel.programs.begin(), kernel.programs.end(),
                     [&](const Program& program) { return any_op(program.function.body, matches); });
}

/// The architecture that a module states. A FIFO without a GM buffer, which only A5 has, states A5.
std::optional<Arch> architecture_of(const Module& module);

/// Verifies the module and takes its kernel: the function `entry`, or else the only entry function, or a
/// cube and a vector function. Calls are inlined and sections dealt to their cores. A function with no
/// stated core type takes it from its ops.
Kernel extract_kernel(const Module& module, Arch arch, std::string_view entry = {},
                      const Limits& limits = {});

/// The `entry` that takes each of the module's kernels. It may be empty if there is only one.
std::vector<std::string> kernel_names(const Module& module);

/// Throws InputError if the kernel calls a function whose code it lacks. `action` is what that prevents.
void require_whole(const Kernel& kernel, std::string_view action);

Module to_module(Kernel kernel);

}  // namespace ptolab
