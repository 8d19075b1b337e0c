// ptolab-pgo-runner, which measures an exported search.
#pragma once

#include <string>
#include <vector>

namespace ptolab {

inline constexpr const char* kRunnerName = "ptolab-pgo-runner";
/// How the runner's last line goes on after its name if the machine lacks a card or a toolchain.
inline constexpr const char* kRunnerMissingMark = ": missing: ";
/// The same if the card is another chip than the search's,
inline constexpr const char* kRunnerWrongCardMark = ": wrong card: ";
/// and if every variant failed, as measured.csv then says.
inline constexpr const char* kRunnerNoResultMark = ": no result: ";

/// Takes Autofuse's eight arguments, and returns 0, or 1 after any failure. It reports on standard error.
int run_pgo_runner(const std::vector<std::string>& arguments);

}  // namespace ptolab
