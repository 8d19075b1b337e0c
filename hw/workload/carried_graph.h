// What a compiled .pto carries besides its kernels, in attributes of the module, so that it runs as its
// source does. docs/emitting.md lists them.
#pragma once

#include "compiler/driver/kernel_source.h"
#include "compiler/graph/contract.h"

namespace ptolab {

/// As emit_pto, with the chip and, unless it is a bare kernel, the graph. Constants that would take the text
/// beyond its limit are left out, with a warning.
std::string emit_runnable_pto(const TaskGraph& graph, const Chip& chip, const Limits& limits,
                              std::vector<std::string>& warnings);
/// The same for the several kernels of one .pto file.
std::string emit_runnable_pto(std::span<const TaskGraph> kernels, const Chip& chip);

/// The graph that `source` carries, whose tasks have their kernels as written. Throws InputError if it is of
/// a newer version, does not suit the kernels, or lacks its constants.
TaskGraph read_carried_graph(ModuleSource source, const Limits& limits);

}  // namespace ptolab
