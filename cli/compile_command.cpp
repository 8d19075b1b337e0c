#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/kernel_command.h"
#include "compiler/emit/pto.h"
#include "support/files.h"

namespace ptolab {
namespace {

enum class Product : uint8_t { Pto };
constexpr EnumNames<Product, 1> kProductNames{{{"pto"}}};

class CompileCommand final : public KernelCommand {
 public:
  CompileCommand()
      : KernelCommand("compile", "Place tiles, insert flags, and write the result",
                      "compile kernel.pto --auto -o out.pto") {
    options = {{"FILE", "", &file_, "A .pto kernel or an ONNX graph"},
               {"--emit", "pto", &emit_, "What to write"},
               {"-o,--output", "OUT", &output_, "Write here instead of to standard output"}};
    add_compile_options();
    add_source_options();
  }

  int run() override {
    const std::optional<Product> product = kProductNames.find(emit_);
    if (!product)
      fail("--emit must be one of {}, but is '{}'",
           fmt::join(kProductNames.begin(), kProductNames.end(), ", "), emit_);
    const BuildOptions chosen = build_options();
    if (chosen.compile.sync == SyncMode::Ideal)
      fail("--sync ideal exists only in the simulator, so there is nothing to emit; use it with run");
    const std::unique_ptr<Workload> workload = load(file_);
    const Build build = workload->build(chosen);
    require_valid_addresses(build.graph, workload->chip());

    nlohmann::ordered_json report = heading(*workload, build);
    add_sync_sites(build.graph, report);
    switch (*product) {
      case Product::Pto: write_text(emit_pto(build.graph), "pto", report); break;
    }
    if (json) print_json(report);
    return kExitDone;
  }

 private:
  static void add_sync_sites(const TaskGraph& graph, nlohmann::ordered_json& report) {
    SyncSites all;
    for (const Task& task : graph.tasks) {
      const SyncSites sites = count_sync_sites(task.compiled.kernel);
      all.sets += sites.sets;
      all.barriers += sites.barriers;
    }
    report.update({{"set_flag_sites", all.sets}, {"barrier_sites", all.barriers}});
  }

  /// To the output file; else into the report under `key`, or to standard output.
  void write_text(const std::string& text, const char* key, nlohmann::ordered_json& report) const {
    if (!output_.empty())
      write_file(output_, text);
    else if (json)
      report[key] = text;
    else
      fmt::print("{}", text);
  }

  std::string file_;
  std::string emit_ = "pto";
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_compile_command() { return std::make_unique<CompileCommand>(); }

}  // namespace ptolab
