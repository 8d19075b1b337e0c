#include <nlohmann/json.hpp>

#include "cli/aicpu_options.h"
#include "cli/kernel_command.h"
#include "experiments/replay/replay.h"

namespace ptolab {
namespace {

class ReplayCommand final : public KernelCommand {
 public:
  ReplayCommand()
      : KernelCommand("replay", "Run a captured task graph on the model of the AICPU runtime",
                      "replay deps.json --measured chip_swimlane_records.json --kernels ptoas/") {
    options = {
        {"DEPS.json", "", &replay_.deps, "The runtime's task graph, or the folder that holds it"},
        {"--measured", "SWIMLANE.json", &replay_.measured,
         "Swimlane records: the durations, and what to compare with"},
        {"--kernels", "DIR", &replay_.kernels,
         "Run each task's .pto kernel from this folder on the core model"},
        {"--args", "FILE.json", &replay_.arguments, "The scalars and tensor contents that a capture lacks"},
        {"--task-us", "US", &replay_.task_us, "The duration of each block that gets none from elsewhere"},
        {"--scopes", "short|long", &scopes_,
         "Close a scope after each task (default), or as late as the tasks' rings allow"},
        {"--trace", "OUT.json", &replay_.timing.trace_path, "Write a timeline for ui.perfetto.dev"},
        {"--timeline", "", &timeline_, "With --json, add a row for every block and scheduler phase"}};
    aicpu_.add_to(options);
    add_compile_options();
    add_device_options();
    add_source_options();
    std::erase_if(options, [](const Option& option) {
      constexpr std::array kOfOtherCommands{"--set", "--greedy", "--tuning-table", "--device",
                                            "--dim", "--cache",  "--entry"};
      return std::ranges::count(kOfOtherCommands, option.name) > 0;
    });
  }

  int run() override {
    if (!scopes_.empty() && scopes_ != "short" && scopes_ != "long")
      fail("--scopes must be short or long, but is '{}'", scopes_);
    const RunRequest request = unseeded_request({});
    replay_.long_scopes = scopes_ == "long";
    replay_.check = request.check;
    replay_.timing.model = request.timing.model;
    replay_.timing.warm_l2 = request.timing.warm_l2;
    replay_.source = source_options_;
    replay_.compile = compile_options();
    replay_.aicpu = aicpu_.chosen().value_or(AicpuOptions{});

    const Replay result = replay(replay_);
    for (const auto& [task, finding] : result.run.findings) {
      const ReplayedKernel& kernel = result.kernels[result.run.kernels.of_task[task]];
      print_findings(
          finding.line > 0 ? Task{.path = kernel.path, .text = kernel.text} : Task{.path = replay_.deps},
          {finding}, "error");
    }
    if (json) {
      nlohmann::ordered_json object{{"file", replay_.deps}};
      add_to_json(result, object, timeline_);
      print_json(object);
    } else {
      fmt::print("{} {}", replay_.deps, explain(result));
    }
    return result.run.findings.empty() ? kExitDone : kExitFaulty;
  }

 private:
  ReplayOptions replay_;
  AicpuCommandOptions aicpu_;
  std::string scopes_;
  bool timeline_ = false;
};

}  // namespace

std::unique_ptr<Command> make_replay_command() { return std::make_unique<ReplayCommand>(); }

}  // namespace ptolab
