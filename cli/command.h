// Commands describe their options as data, so that only one file has to compile the parser of command lines.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cli/console.h"

namespace ptolab {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFaulty = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitMissing = 3;
inline constexpr int kExitInternal = 70;

struct Option {
  /// "--name", "-o,--output", or a bare word for a required positional argument.
  std::string name;
  std::string value_name;  ///< Shown in the help. Empty for a switch.
  std::variant<bool*, std::string*, std::vector<std::string>*, int*, int64_t*, std::optional<int>*,
               std::optional<uint64_t>*, std::optional<double>*>
      target;
  std::string help;
  bool may_be_absent = false;  ///< Of a positional argument.
};

/// Gives an option a value, or one more. A switch takes "true" or "false". Throws InputError.
void set_option(const Option& option, const std::string& text);

class Command {
 public:
  Command(std::string command_name, std::string command_summary, std::string command_example)
      : name(std::move(command_name)),
        summary(std::move(command_summary)),
        example(std::move(command_example)) {}
  Command(const Command&) = delete;
  virtual ~Command() = default;

  /// Returns the exit status. The options' targets have been filled in. Throws InputError, before any work
  /// where the options show it, if an output is also an input or another output.
  int execute();
  /// The work of execute(), which is also how one command runs as a part of another.
  virtual int run() = 0;

  const std::string name;
  const std::string summary;
  const std::string example;
  std::vector<Option> options;
  bool json = false;  ///< Every command takes --json.
};

/// Prints one JSON object on standard output. Bytes that are not UTF-8 are replaced.
void print_json(const nlohmann::ordered_json& object);

/// Each as "ptolab: warning: ...".
void print_warnings(const std::vector<std::string>& warnings);

/// The command line and the Python package both run these.
std::vector<std::unique_ptr<Command>> all_commands();

std::unique_ptr<Command> make_compile_command();
std::unique_ptr<Command> make_knobs_command();
std::unique_ptr<Command> make_check_command();
std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_replay_command();
std::unique_ptr<Command> make_tune_command();
std::unique_ptr<Command> make_profile_command();
std::unique_ptr<Command> make_compare_command();
std::unique_ptr<Command> make_measure_command();
std::unique_ptr<Command> make_sweep_command();
std::unique_ptr<Command> make_survey_command();
std::unique_ptr<Command> make_chips_command();
std::unique_ptr<Command> make_validate_command();
std::unique_ptr<Command> make_calibrate_command();
std::unique_ptr<Command> make_report_command();

}  // namespace ptolab
