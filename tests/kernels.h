// A shorthand for the small kernels of the tests, and ways to compile and run them.
#pragma once

#include <string>
#include <vector>

#include "compiler/driver/kernel_source.h"
#include "hw/simulated/simulator.h"

namespace ptolab::testing {

/// Expands a kernel body, one statement to a line, into `.pto` text. The function has the f32 pointers
/// %in, %out and %spare, each seen as 256 x 64, the index arguments %n and %m, and index constants such as
/// %c8 as needed. Plain IR passes through, and these stand for the usual forms:
///
///   tile a [ADDRESS] [TYPE]      a tile of type !t (8 x 64 f32), or of another alias of the prelude
///   load a in ROW, store a out ROW, atomic a out ROW
///   tadd d a b                   any tile op, destination first; each operand has the type it was made with
///   sub v a ROW COL TYPE         a subview
///   for i FROM TO [STEP] {       if x {      } else {      }
///   set V MTE2 0, wait V MTE2 0, barrier V
///
/// Numbers become constants. Line n of the body is line kFirstLine + n - 1 of the text.
std::string kernel_text(const std::string& body, Arch arch = Arch::A2A3);
inline constexpr int kFirstLine = 3;

KernelSource source_of(const std::string& body, Arch arch = Arch::A2A3);
std::string printed(const Compiled& compiled);

/// The compiled kernel's pipe ops, flags, barriers and structure, without operands, as in
/// "tload set(MTE2>V) wait(MTE2>V) for{ tadd barrier(V) }".
std::string outline(const Compiled& compiled);

/// A request with %n and %m given, random tensors, and %out and %spare as outputs.
RunRequest request_with(const KernelSource& source, int64_t n = 0, int64_t m = 0);
RunResult run(const KernelSource& source, const CompileOptions& options, int64_t n = 0, int64_t m = 0);
/// The findings of `check` without arguments, each as "kind: message".
std::vector<std::string> faults(const KernelSource& source, const CompileOptions& options = {},
                                int blocks = 1);

/// The message of the InputError that reading and compiling `text` throws, after its line and a colon.
std::string error_of(const std::string& text, const CompileOptions& options = {},
                     const SourceOptions& reading = {});

std::string example_path(const std::string& name);

}  // namespace ptolab::testing
