// Writes compiled kernels as C++ for the PTO tile library. A file holds the kernels and two host functions:
//
//   extern "C" void call_kernel(uint32_t blocks, void* stream, [void* sync_address,] parameters...);
//   extern "C" void call_kernel_packed(uint32_t blocks, void* stream, void* sync_address, const uint64_t*
//   words);
//
// Each launch is one line, `NAME<<<blocks, nullptr, stream>>>(...);`. The host functions are left out under
// __CPU_SIM. PyPTO's block-index parameters are bound in the kernel, so `call_kernel` does not take them.
#pragma once

#include "compiler/passes/task_graph.h"

namespace ptolab {

/// The same for every kernel, so that a driver can call it. `words` has one entry for each parameter: a
/// device address, or the `encode`d bits of a scalar. `sync_address` is ignored unless `needs_sync_address`.
using PackedLauncher = void (*)(uint32_t blocks, void* stream, void* sync_address, const uint64_t* words);
inline constexpr const char* kPackedLauncherName = "call_kernel_packed";

/// If a load bypasses L2, each host function has a twin whose name ends so. After `sync_address` it takes the
/// offset that rtGetL2CacheOffset gives. The plain function passes 0, with which all loads use the cache.
inline constexpr const char* kPastL2 = "_past_l2";
using PackedLauncherPastL2 = void (*)(uint32_t blocks, void* stream, void* sync_address,
                                      uint64_t cache_offset, const uint64_t* words);

struct CppOptions {
  /// For the vendor compiler's auto mode: no addresses and no flags.
  bool automatic = false;
  /// Appended to the name of each kernel function, to keep variants apart in one process.
  std::string suffix;
};

/// Throws InputError, with the op's location, for what the library cannot express.
std::string emit_cpp(const Compiled& compiled, const Chip& chip, const CppOptions& options = {});

/// As above for a .pto kernel. For an ONNX graph: all its kernels, and in place of the two host functions
///
///   extern "C" void call_graph(void* stream, [void* sync_address,] the graph's parameters...);
std::string emit_cpp(const TaskGraph& graph, const Chip& chip, const CppOptions& options = {});

/// The function that holds one core type's program. It takes that program's parameters.
std::string cpp_function_name(const Kernel& kernel, CoreKind core, const CppOptions& options = {});

/// The function that a launch starts, and that a profiler names.
std::string cpp_entry_name(const Kernel& kernel, const CppOptions& options = {});

/// Whether the launch needs the address that aclrtGetHardwareSyncAddr gives: on A2/A3, if cores signal.
bool needs_sync_address(const Kernel& kernel);
/// Whether the vendor's compiler must build it for both kinds of core.
bool is_built_as_mixed(const Kernel& kernel);

/// The bytes that each block needs behind a pointer parameter for the slots of FIFOs; 0 if it holds none.
/// The simulator keeps slots elsewhere, so a driver must allocate at least `blocks` times this.
int64_t fifo_bytes_per_block(const Kernel& kernel, int parameter);

}  // namespace ptolab
