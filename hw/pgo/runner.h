// ptolab-pgo-runner, which measures an exported search.
#pragma once

#include <string>
#include <vector>

namespace ptolab {

inline constexpr const char* kRunnerName = "ptolab-pgo-runner";
/// How the runner's last line goes on after its name if the machine lacks a card or a toolchain.
inline constexpr const char* kRunnerMissingMark = ": missing: ";

/// Takes Autofuse's eight arguments, and returns 0, or 1 after any failure. It reports on standard error.
int run_pgo_runner(const std::vector<std::string>& arguments);

}  // namespace ptolab
