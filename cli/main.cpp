#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstring>

#include "cli/command.h"
#include "support/build_stamp.h"
#include "support/error.h"

namespace ptolab {
namespace {

void add_option(CLI::App& app, const Option& option) {
  const bool positional = !option.name.starts_with('-');
  CLI::Option* added = std::visit(
      [&]<class T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) {
          return app.add_flag(option.name, *target, option.help);
        } else if constexpr (std::is_same_v<T, std::string>) {
          return app.add_option(option.name, *target, option.help);
        } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
          return app.add_option(option.name, *target, option.help)->allow_extra_args(positional);
        } else {
          return app.add_option_function<std::string>(
              option.name, [&option](const std::string& text) { set_option(option, text); }, option.help);
        }
      },
      option.target);
  added->required(positional && !option.may_be_absent)->type_name(option.value_name);
}

int run(int argc, char** argv) {
  CLI::App app("Compile, check and time Ascend NPU tile kernels without an NPU.", "ptolab");
  app.set_version_flag("--version", fmt::format("ptolab {}\nsources {}", PTOLAB_VERSION, kBuildStamp));
  app.footer(
      "Exit status: 0 done; 1 a faulty kernel or a missed threshold; 2 bad input; 3 something is missing.");
  app.require_subcommand(0, 1);
  const std::vector<std::unique_ptr<Command>> commands = all_commands();
  for (const auto& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command->name, command->summary);
    subcommand->footer("Example: ptolab " + command->example);
    for (const Option& option : command->options) add_option(*subcommand, option);
    subcommand->add_flag("--json", command->json,
                         "Print one JSON object, and nothing else, on standard output");
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    fail("{}; see --help", error.what());
  }
  for (const auto& command : commands)
    if (app.got_subcommand(command->name)) return command->execute();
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
