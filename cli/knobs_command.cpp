#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/kernel_command.h"

namespace ptolab {
namespace {

class KnobsCommand final : public KernelCommand {
 public:
  KnobsCommand()
      : KernelCommand("knobs",
                      "List a graph's kernels, their knobs, and the values that a compile would take",
                      "knobs softmax.onnxtxt --dim rows=4096 --dim cols=4096") {
    options = {{"FILE", "", &file_, "An ONNX graph"}};
    add_compile_options();
    add_argument_options();
    add_source_options();
  }

  int run() override {
    const std::unique_ptr<Workload> workload = load(file_);
    if (workload->kernel_source() != nullptr)
      fail("{} is tiled already, so it has no knobs; they are for ONNX graphs", file_);
    const bool has_arguments = !argument_specs_.assignments.empty() || !argument_specs_.file.empty();
    const std::unique_ptr<Compilation> compilation =
        workload->compilation(has_arguments ? request_for(*workload).arguments : Arguments());
    const Build build = compilation->build(build_options());
    nlohmann::ordered_json report = heading(*workload, build);
    nlohmann::ordered_json& kernels = report["kernels"] = nlohmann::ordered_json::array();
    for (const KernelKnobs& kernel : compilation->knobs()) {
      kernels.push_back({{"prefix", kernel.prefix}, {"operators", kernel.name}, {"key", kernel.key}});
      if (!json) fmt::print("{}\n", kernel.name);
      for (const auto& [name, values, range, meaning] : kernel.knobs) {
        const std::string& value = build.settings.at(kernel.prefix + name);
        kernels.back()["knobs"].push_back(
            {{"name", name}, {"value", value}, {"range", range}, {"values", values}, {"meaning", meaning}});
        if (!json)
          fmt::print("  {:<26}{} ({})\n", fmt::format("{}{}={}", kernel.prefix, name, value), meaning, range);
      }
    }
    if (json) print_json(report);
    return kExitDone;
  }

 private:
  std::string file_;
};

}  // namespace

std::unique_ptr<Command> make_knobs_command() { return std::make_unique<KnobsCommand>(); }

}  // namespace ptolab
