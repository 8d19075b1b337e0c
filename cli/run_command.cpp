#include <deque>

#include "cli/aicpu_options.h"
#include "cli/baseline_options.h"
#include "cli/kernel_command.h"
#include "experiments/tuning/shortlist.h"
#include "hw/device/graph_arguments.h"
#include "hw/open_device.h"
#include "hw/results/result_record.h"
#include "hw/workload/npy.h"
#include "sim/aicpu/report.h"
#include "sim/finding_json.h"
#include "support/file_claims.h"
#include "support/files.h"

namespace ptolab {
namespace {

/// A graph's inputs, or all pointers of a .pto kernel, which have a shape only if a file gave them one.
nlohmann::ordered_json inputs_json(const std::vector<GraphParameter>& parameters,
                                   const Arguments& arguments) {
  const DimensionValues dimensions = dimensions_of(parameters, arguments);
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const GraphParameter& parameter = parameters[i];
    if (parameter.role != ParameterRole::Input && parameter.role != ParameterRole::Pointer) continue;
    list.push_back({{"name", parameter.name},
                    {"role", kParameterRoleNames[parameter.role]},
                    {"dtype", kElementNames[parameter.type.element]}});
    if (parameter.shape)
      list.back()["shape"] = shape_of(parameter, dimensions);
    else if (arguments[i].tensor)
      list.back()["shape"] = arguments[i].tensor->shape;
  }
  return list;
}

class RunCommand final : public KernelCommand {
 public:
  RunCommand()
      : KernelCommand("run", "Check a kernel, time it and say what limits it; save its outputs",
                      "run add.pto --arg x=x.npy --arg y=y.npy --arg n=65536 --save z=z.npy") {
    options = {{"FILE", "", &file_, "A .pto kernel or an ONNX graph"},
               {"--save", "NAME=OUT.npy", &saves_, "Write what a pointer argument holds after the run"},
               {"--trace", "OUT.json", &trace_, "Write a timeline for ui.perfetto.dev"},
               {"--timeline", "", &timeline_,
                "With --json, add a row for every block and scheduler phase of a task graph"}};
    baseline_.add_to(options);
    add_compile_options();
    add_argument_options();
    add_device_options();
    aicpu_.add_to(options);
    add_source_options();
  }

  int run() override {
    const std::unique_ptr<Workload> workload = load(file_);
    const std::unique_ptr<Device> device = open_device(device_);
    // Opened first, so that a bad path costs no run.
    std::deque<OutputFile> files;
    std::vector<int> outputs;
    for (const std::string& save : saves_) {
      const auto [place, path] =
          split_argument(workload->parameters(), owner_name(*workload), "--save", save);
      const GraphParameter& parameter = workload->parameters()[place];
      if (parameter.type.kind != TypeKind::Pointer)
        fail("--save needs a pointer, but %{} is a scalar", parameter.name);
      FileClaims::name_output("--save " + parameter.name, path);
      files.emplace_back(path);
      outputs.push_back(place);
    }
    baseline_.require_usable();
    RunRequest request = request_for(*workload);
    const Build build = workload->compilation(request.arguments)->build(build_options());
    if (!request.check) require_valid_addresses(build.graph, workload->chip());
    if (device_ == "cpu" && !trace_.empty()) fail("--device cpu gives no times, so there is no --trace");
    request.timing.trace_path = trace_;
    request.timing.explain = true;
    if (const std::optional<AicpuOptions> aicpu = aicpu_.chosen()) {
      if (device_ != "sim") fail("the AICPU runtime is only simulated, so its options need --device sim");
      request.aicpu = std::make_shared<AicpuOptions>(*aicpu);
    }
    request.outputs = std::move(outputs);

    const RunResult result = device->run_graph(build.graph, workload->chip(), request);
    baseline_.judge(*workload, request, result);
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      files[i].write(to_npy(result.outputs[i]));
      files[i].commit();
    }
    print_findings(build.graph.tasks[result.faulty_task], result.findings, "error");
    print_findings(build.graph.tasks[result.faulty_task], result.warnings, "warning");
    if (json)
      print_json(json_report(*workload, build, request, result));
    else
      print_report(*workload, build, request, result);
    if (!baseline_.report(json)) return kExitFaulty;
    return result.findings.empty() ? kExitDone : kExitFaulty;
  }

 private:
  /// As NAME=VALUE words: a kernel's scalars, or a graph's dimensions.
  nlohmann::ordered_json json_report(const Workload& workload, const Build& build, const RunRequest& request,
                                     const RunResult& result) const {
    nlohmann::ordered_json object = heading(workload, build);
    object.update({{"blocks", build.graph.tasks[0].blocks},
                   {"tasks", build.graph.tasks.size()},
                   {"arguments", job_arguments({build, workload.chip(), request})},
                   {"inputs", inputs_json(workload.parameters(), request.arguments)},
                   {"l2", request.timing.warm_l2 ? "warm" : "cold"},
                   {"model", model_},
                   {"source", kTimeSourceNames[result.source]},
                   {"checked", result.checked},
                   {"instructions", result.instructions},
                   {"tile_ops", result.tile_ops},
                   {"tile_ops_executed", result.tile_ops_executed},
                   {"assumed", assumptions(workload, request.arguments)},
                   {"findings", to_json(result.findings)},
                   {"warnings", to_json(result.warnings)}});
    for (size_t i = 0; i < result.outputs.size(); ++i)
      object["saved"][workload.parameters()[request.outputs[i]].name] =
          kElementNames[result.outputs[i].element];
    if (device_ == "cpu") object["source"] = "cpu";
    if (!result.timing) return object;
    object.update({{"time_us", result.timing->time_us}, {"cycles", result.timing->cycles}});
    result.card ? add_to_json(*result.card, object) : add_to_json(*result.timing, object);
    if (result.graph_run) add_to_json(*result.graph_run, analyse(*result.graph_run), object);
    if (result.graph_run && timeline_) add_timeline_to_json(*result.graph_run, object);
    baseline_.add_to_json(object);
    return object;
  }

  void print_report(const Workload& workload, const Build& build, const RunRequest& request,
                    const RunResult& result) const {
    for (const Task& task : build.graph.tasks)
      fmt::print("{} on {}, {} block(s), {}\n", task.compiled.kernel.name, workload.chip().name, task.blocks,
                 to_string(task.compiled.choices));
    if (!build.settings.empty()) fmt::print("schedule: {}\n", to_string(build.settings));
    if (const std::string assumed = assumptions(workload, request.arguments); !assumed.empty())
      fmt::print("{}\n", assumed);
    if (!result.timing && result.findings.empty())
      return fmt::print("{}; {} tile instructions, {}\n",
                        device_ == "cpu" ? "values from PTO's CPU mode, which gives no time"
                                         : "no tile op did any work, so there is no time",
                        result.instructions, result.checked ? "checked" : "not checked");
    if (!result.timing)
      return fmt::print("{} fault(s), so no time is given and nothing is saved\n", result.findings.size());
    if (result.card) return fmt::print("{}", to_text(*result.card, result.source, result.checked));
    fmt::print("{:.3f} us {} ({} model), {} cycles, {} tile instructions, {}\n\n{}", result.timing->time_us,
               kTimeSourceNames[result.source], model_, result.timing->cycles, result.instructions,
               result.checked ? "checked" : "not checked",
               explain(*result.timing, build.graph.tasks[0].text));
    if (!result.graph_run) return;
    const GraphRun& run = *result.graph_run;
    const GraphAnalysis analysis = analyse(run);
    fmt::print("\non the AICPU: {}\n{}\n{}", describe_setup(run), explain(run, analysis),
               kernel_table(run, analysis));
  }

  std::string file_;
  std::vector<std::string> saves_;
  std::string trace_;
  bool timeline_ = false;
  BaselineOptions baseline_;
  AicpuCommandOptions aicpu_;
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace ptolab
