// How `check` and `run` take in a ptolab.toml.
#pragma once

#include "api/kernel_options.h"
#include "experiments/ci/settings.h"

namespace ptolab::api {

Option settings_option(std::string& chosen);

/// Empty for a kernel that is no file.
KernelSettings settings_of(const Input& kernel, Settings& settings);
/// Fills in what the command line leaves open.
void apply_settings(const KernelSettings& settings, KernelOptions& options);

/// Each with its `file` and `reason`.
nlohmann::ordered_json waived_json(const Task& task, const std::vector<WaivedFinding>& waived);
void say_waived(const Task& task, const std::vector<WaivedFinding>& waived, Report& report);

}  // namespace ptolab::api
