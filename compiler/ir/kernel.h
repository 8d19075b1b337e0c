#pragma once

#include "compiler/ir/ir.h"
#include "support/limits.h"

namespace ptolab {

struct KernelParameter {
  std::string name;
  Type type;
};

/// The code of one core type, without calls or sections.
struct Program {
  CoreKind core = CoreKind::Vector;
  Function function;
  /// For each of the function's arguments, its place among the kernel's parameters.
  std::vector<int> parameters;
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

Module to_module(Kernel kernel);

}  // namespace ptolab
