// Writes entries in TVM FFI's packed convention, as C++ that follows hw/packed/entry.hpp.
#pragma once

#include "compiler/emit/signature.h"

namespace ptolab {

/// `__tvm_ffi_` and the name, with an underscore for whatever cannot stand in a symbol.
std::string packed_symbol(std::string_view name);

/// Checks its arguments, and gives the runtime the stored graph, `bytes` long, in the file `graph_file`.
std::string emit_packed_entry(const std::string& name, const Signature& signature,
                              const std::string& graph_file, int64_t bytes);

/// The public functions that can be launched alone: they neither signal nor share a FIFO with another.
std::vector<const Function*> separable_functions(const Module& module);

/// Whether the host can run the function: it has only scalar code, and calls to separable functions.
bool runs_on_host(const Module& module, const Function& function);

/// For such a function. Each call goes through the callee's packed entry.
std::string emit_host_entry(const Function& function);

}  // namespace ptolab
