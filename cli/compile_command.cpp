#include <nlohmann/json.hpp>

#include "cli/kernel_command.h"
#include "compiler/text/printer.h"
#include "support/files.h"

namespace ptolab {
namespace {

class CompileCommand final : public KernelCommand {
 public:
  CompileCommand()
      : KernelCommand("compile", "Place a kernel's tiles and insert its flags",
                      "compile kernel.pto --auto -o out.pto") {
    options = {{"FILE", "", &file_, "A .pto kernel"},
               {"--emit", "pto", &emit_, "What to write; only pto is available"},
               {"-o,--output", "OUT", &output_, "Write here instead of to standard output"}};
    add_compile_options();
    add_source_options();
  }

  int run() override {
    if (emit_ != "pto") fail("--emit must be pto in this version, but is '{}'", emit_);
    const CompileOptions chosen = compile_options();
    if (chosen.sync == SyncMode::Ideal)
      fail("--sync ideal exists only in the simulator, so there is nothing to emit; use it with run");
    const KernelSource source = load_kernel(file_, source_options_);
    Compiled compiled = source.locating_errors([&] { return compile(source.kernel, source.chip, chosen); });
    source.locating_errors([&] { require_valid_addresses(compiled.kernel, source.chip); });
    const SyncSites sites = count_sync_sites(compiled.kernel);
    const std::string text = fmt::format("// Compiled by ptolab: {}\n{}", to_string(compiled.choices),
                                         print_module(to_module(std::move(compiled.kernel))));
    if (!output_.empty()) write_file(output_, text);
    if (json) {
      nlohmann::ordered_json object = heading(source, compiled.choices);
      object.update({{"set_flag_sites", sites.sets}, {"barrier_sites", sites.barriers}});
      if (output_.empty()) object["pto"] = text;
      print_json(object);
    } else if (output_.empty()) {
      fmt::print("{}", text);
    }
    return kExitDone;
  }

 private:
  std::string file_;
  std::string emit_ = "pto";
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_compile_command() { return std::make_unique<CompileCommand>(); }

}  // namespace ptolab
