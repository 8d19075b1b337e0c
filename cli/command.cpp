#include "cli/command.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "support/error.h"
#include "support/file_claims.h"

namespace ptolab {
namespace {

/// Stricter than CLI11's own reading, which takes 010 for 8 and wraps a negative seed.
template <class Number>
void read_value(const Option& option, const std::string& text, Number& into) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), into);
  if (error == std::errc() && end == text.data() + text.size() && static_cast<double>(into) >= 0) return;
  if constexpr (std::is_integral_v<Number>)
    fail("{} needs a whole number from 0 to {}, but has '{}'", option.name,
         std::numeric_limits<Number>::max(), text);
  else
    fail("{} needs a number from 0 on, but has '{}'", option.name, text);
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

using OptionNames = std::initializer_list<std::string_view>;

std::vector<std::string> paths_in(const Option& option) {
  if (const auto* many = std::get_if<std::vector<std::string>*>(&option.target)) return **many;
  const auto* one = std::get_if<std::string*>(&option.target);
  return one == nullptr || (*one)->empty() ? std::vector<std::string>() : std::vector{**one};
}

/// What is read or written late, or by a worker, a compiler or the loader, is known here from the start.
void claim_files(const Option& option) {
  const auto is_one_of = [&](OptionNames names) { return std::ranges::count(names, option.name) > 0; };
  for (const std::string& path : paths_in(option)) {
    std::error_code ignored;
    const bool is_operand = !option.name.starts_with('-') && std::filesystem::exists(path, ignored);
    const bool is_plugin =
        is_one_of({"--model", "--policy"}) && (path.ends_with(".so") || path.find('/') != std::string::npos);
    if (is_operand || is_plugin || is_one_of({"--baseline", "--tuning-table", "--args", "--measured"}))
      FileClaims::name_input(path);
    if (is_one_of({"-o,--output", "--trace", "--junit", "--sarif", "--record", "--topn-file", "--journal"}))
      FileClaims::name_output(option.name.substr(0, option.name.find(',')), path);
    if (is_one_of({"--cache", "--export", "FOLDER"})) FileClaims::own_folder(path);
  }
}

}  // namespace

int Command::execute() try {
  const FileClaims claims;
  for (const Option& option : options) claim_files(option);
  return run();
} catch (const FileConflict& conflict) {
  throw InputError(conflict.what());
}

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
