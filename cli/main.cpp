#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstring>

#include "api/commands.h"
#include "support/build_stamp.h"

namespace ptolab {
namespace {

using namespace api;

constexpr std::array<std::string_view, 4> kOverridable{"--sync", "--memory", "--buffers", "--blocks"};

void add_option(CLI::App& app, const Option& option) {
  const auto set = [&](const std::string& text) { option.set(text); };
  const auto set_each = [set](const std::vector<std::string>& texts) { std::ranges::for_each(texts, set); };
  CLI::Option* added = nullptr;
  if (bool* const* flag = std::get_if<bool*>(&option.target))
    added = app.add_flag(option.name, **flag, option.help);
  else if (option.is_switch())
    added = app.add_flag_callback(option.name, [set] { set("true"); }, option.help);
  else if (option.takes_many())
    added = app.add_option_function<std::vector<std::string>>(option.name, set_each, option.help)
                ->allow_extra_args(option.is_positional());
  else
    added = app.add_option_function<std::string>(option.name, set, option.help);
  // So that the options of a piece of advice can follow those that it was given for.
  if (std::ranges::count(kOverridable, option.name) > 0) added->take_last();
  added->required(option.is_positional() && !(option.traits & kOptional))->type_name(option.value_name);
}

int run_on_terminal(const Command& command, bool json) {
  ProgressBar bar;
  const auto print_to = [&](std::FILE* stream) {
    return [&bar, stream](std::string_view text) {
      bar.clear();
      fmt::print(stream, "{}", text);
    };
  };
  return command.run({json, print_to(stdout), print_to(stderr), [&](const Progress& now) { bar.show(now); }})
      .status;
}

int run(int argc, char** argv) {
  CLI::App app("Compile, check and time Ascend NPU tile kernels without an NPU.", "ptolab");
  app.set_version_flag("--version", fmt::format("ptolab {}\nsources {}", PTOLAB_VERSION, kBuildStamp));
  app.footer(
      "Exit status: 0 done; 1 a faulty kernel or a missed threshold; 2 bad input; 3 something is missing.");
  app.require_subcommand(0, 1);
  const std::vector<Command> commands = all_commands();
  bool json = false;
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    subcommand->footer("Example: ptolab " + command.example);
    for (const Option& option : command.options) add_option(*subcommand, option);
    subcommand->add_flag("--json", json, "Print one JSON object, and nothing else, on standard output");
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    fail("{}; see --help", error.what());
  }
  for (const Command& command : commands)
    if (app.got_subcommand(command.name)) return run_on_terminal(command, json);
  fmt::print(stderr, "{}", app.help());
  return kExitBadInput;
}

int report(int status, std::string_view message) {
  std::fputs(fmt::format("ptolab: error: {}\n", message).c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace ptolab

int main(int argc, char** argv) {
  using namespace ptolab;
  try {
    const int status = run(argc, argv);
    if (std::fflush(stdout) != 0) fail("cannot write to standard output: {}", std::strerror(errno));
    return status;
  } catch (const InputError& error) {
    std::fputs(error.render().c_str(), stderr);
    return kExitBadInput;
  } catch (const FileConflict& conflict) {
    return report(kExitBadInput, conflict.what());
  } catch (const MissingError& error) {
    return report(kExitMissing, error.what());
  } catch (const std::bad_alloc&) {
    return report(kExitMissing, "out of memory");
  } catch (const std::system_error& error) {
    return report(kExitBadInput, error.what());
  } catch (const std::exception& error) {
    return report(kExitInternal, fmt::format("internal error, please report it: {}", error.what()));
  }
}
