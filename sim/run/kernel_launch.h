#pragma once

#include "sim/run/execute.h"

namespace ptolab {

/// The instruction streams of a kernel, for the timing model. `record`, if given, receives what the run
/// did when the launch is destroyed. Of the options, `check` and `outputs` have no effect. Every instruction
/// is an ExecutedOp.
std::unique_ptr<Launch> launch_kernel(const Executable& executable, const Arguments& arguments,
                                      const ExecuteOptions& options, RunRecord* record = nullptr);

}  // namespace ptolab
