// `--auto`: compiles a kernel in a few ways, and takes the one that the simulator finds fastest.
#pragma once

#include "compiler/driver/compilation.h"
#include "sim/arguments.h"

namespace ptolab {

/// The run by which plans are judged. Its model is always the detailed one, and its L2 the launch's usual.
struct PlanTrial {
  Arguments arguments;  ///< Those that the time depends on are made up if they are missing.
  int blocks = 1;
  LaunchMode launch = LaunchMode::Single;
  Limits limits;
  double work_factor = 1;
};

struct Judgement {
  CompileOptions options;  ///< With these, compile() gives the plan that was taken.
  std::vector<JudgedPlan> plans;
  std::string judged_on;
};

/// Every plan keeps the choices that `options` states. There is nothing to judge without `automatic`, or if
/// it states the sync, the memory and the buffers. If no plan can be timed, `options` stay as they are.
Judgement judge_plans(const KernelSource& source, const CompileOptions& options, PlanTrial trial);

/// Its builds are judged first, on the blocks that they are for.
std::unique_ptr<Compilation> judged_compilation_of(const KernelSource& source, PlanTrial trial);

}  // namespace ptolab
