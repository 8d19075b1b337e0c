// The command `advise`.
#pragma once

#include "api/kernel_commands.h"

namespace ptolab::api {

struct AdviseOptions : RunOptions {
  bool apply = false;
  std::string output;
  ptolab::ReplayOptions capture;  ///< For a captured layer: what only `replay` takes.
};
OptionTable options_of(AdviseOptions& options);
Report advise(const AdviseOptions& options, const Audience& audience = {});

}  // namespace ptolab::api
