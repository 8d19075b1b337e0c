#include "cli/command.h"

#include <charconv>
#include <limits>

#include "support/error.h"

namespace ptolab {
namespace {

/// Stricter than CLI11's own reading, which takes 010 for 8 and wraps a negative seed.
template <class Number>
void read_value(const Option& option, const std::string& text, Number& into) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), into);
  if (error != std::errc() || end != text.data() + text.size() || !(static_cast<double>(into) >= 0))
    fail("{} needs {} from 0 to {}, but has '{}'", option.name,
         std::is_integral_v<Number> ? "a whole number" : "a number", std::numeric_limits<Number>::max(),
         text);
}

template <class Number>
void read_value(const Option& option, const std::string& text, std::optional<Number>& into) {
  read_value(option, text, into.emplace());
}

void read_value(const Option& option, const std::string& text, bool& into) {
  if (text != "true" && text != "false") fail("{} is a switch, but has '{}'", option.name, text);
  into = text == "true";
}

void read_value(const Option&, const std::string& text, std::string& into) { into = text; }

void read_value(const Option&, const std::string& text, std::vector<std::string>& into) {
  into.push_back(text);
}

}  // namespace

void set_option(const Option& option, const std::string& text) {
  std::visit([&](auto* target) { read_value(option, text, *target); }, option.target);
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) print_diagnostic(fmt::format("ptolab: warning: {}\n", warning));
}

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make : {
           make_compile_command,
           make_knobs_command,
           make_check_command,
           make_run_command,
           make_replay_command,
           make_tune_command,
           make_measure_command,
           make_profile_command,
           make_compare_command,
           make_sweep_command,
           make_survey_command,
           make_chips_command,
           make_validate_command,
           make_calibrate_command,
           make_report_command,
       })
    commands.push_back(make());
  return commands;
}

}  // namespace ptolab
