// The C++ that `--device cpu` compiles after its harness.
#pragma once

#include "compiler/passes/compile.h"
#include "hw/toolchain/user_sources.h"
#include "sim/arguments.h"

namespace ptolab {

struct CpuProgram {
  std::string main;
  /// A library for `main`, if a user's kernel has two sides: they define the same names differently.
  std::string cube_side;
  std::optional<UserSources> user;
  bool automatic = false;
};

CpuProgram emitted_program(const Compiled& compiled, const Chip& chip, const Arguments& arguments,
                           bool automatic);
/// From the user's own files.
CpuProgram source_program(const Compiled& compiled, const Chip& chip);

/// Writes what stands in for the headers of CANN that kernels include. The CPU mode has most of their
/// contents.
void write_cann_headers(const ScratchFolder& folder);

}  // namespace ptolab
