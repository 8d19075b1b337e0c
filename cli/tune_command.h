#pragma once

#include "cli/command.h"
#include "compiler/stages/knob.h"

namespace ptolab {

/// `tune` with a function of the caller's as its generator (see KernelGenerator::generate). FILE is then only
/// its name, and --param gives its parameters.
std::unique_ptr<Command> make_tune_command_with(std::function<std::string(const KnobSettings&)> generate);

}  // namespace ptolab
