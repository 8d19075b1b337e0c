#pragma once

#include "hw/workload/workload.h"

namespace ptolab {

/// A graph that `compile` wrote as .pto. Its schedule is fixed, so only the target stage runs again.
std::unique_ptr<Workload> make_compiled_workload(ModuleSource source, const WorkloadOptions& options);

/// For a file that is tiled already: throws InputError if `options` set a knob, or dump an earlier stage.
void require_target_stage(const std::string& path, const BuildOptions& options);
/// What the record of such a file's only stage holds.
RecordedOptions target_options(const Chip& chip, const CompileOptions& options, const Choices& choices);

}  // namespace ptolab
