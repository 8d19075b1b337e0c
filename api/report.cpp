#include "api/report.h"

#include "support/json_input.h"

namespace ptolab::api {

void Report::add_text(std::string_view more) {
  text += more;
  audience.on_text(more);
}

void Report::say_json(const nlohmann::ordered_json& object) {
  if (audience.wants_json) add_text(json_text_of(object, 2) + '\n');
}

void Report::diagnose(std::string_view lines) {
  diagnostics += lines;
  audience.on_diagnostic(lines);
}

void Report::warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) diagnose(fmt::format("ptolab: warning: {}\n", warning));
}

void Report::miss(const std::vector<std::string>& thresholds) {
  for (const std::string& threshold : thresholds) diagnose(fmt::format("ptolab: missed: {}\n", threshold));
  if (!thresholds.empty()) status = kExitFaulty;
}

void Report::reject(int exit_status, std::string_view where, std::string_view message) {
  status = exit_status;
  diagnose(fmt::format("{}: error: {}\n", where, message));
}

}  // namespace ptolab::api
