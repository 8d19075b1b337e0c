// Every command, for clients that choose one by its name.
#pragma once

#include "api/option.h"
#include "api/report.h"

namespace ptolab::api {

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  OptionTable options;
  /// Calls the command's function with what `options` were set to.
  std::function<Report(const Audience&)> run;
};

/// With their options at the defaults.
std::vector<Command> all_commands();

}  // namespace ptolab::api
