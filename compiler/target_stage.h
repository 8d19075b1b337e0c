// compile(), as the last stage of a recorded pipeline.
#pragma once

#include "compiler/compile.h"
#include "compiler/stage.h"

namespace ptolab {

std::vector<PassInfo> target_passes();

/// As compile(), with each pass's bound on its work multiplied by `work_factor`.
Compiled run_target_stage(Kernel kernel, const Chip& chip, const CompileOptions& options, double work_factor);

}  // namespace ptolab
