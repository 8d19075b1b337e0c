#include <fmt/format.h>

#include <filesystem>

#include "api/judged_plans.h"
#include "api/kernel_commands.h"
#include "api/kernel_settings.h"
#include "api/run_bound.h"
#include "api/run_values.h"
#include "api/stream_note.h"
#include "compiler/driver/graph_source.h"
#include "compiler/ir/fifo.h"
#include "experiments/tuning/shortlist.h"
#include "hw/device/built_code.h"
#include "hw/device/graph_arguments.h"
#include "hw/open_device.h"
#include "hw/results/result_record.h"
#include "hw/simulated/loop_periods.h"
#include "hw/simulated/run_interval.h"
#include "hw/simulated/stream_run.h"
#include "models/chip/core_ratio.h"
#include "sim/finding_json.h"
#include "support/progress_log.h"

namespace ptolab::api {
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
    else if (const auto& tensor = arguments[i].tensor)
      list.back().update({{"dtype", kElementNames[tensor->element]}, {"shape", tensor->shape}});
  }
  return list;
}

nlohmann::ordered_json json_of(const RunOptions& options, const Workload& workload, const Build& build,
                               const RunRequest& request, const RunResult& result, const RunFacts& facts) {
  const std::string& path = build.graph.tasks[result.faulty_task].path;
  nlohmann::ordered_json object = heading(workload, build);
  object.update({{"blocks", build.graph.tasks[0].blocks},
                 {"tasks", build.graph.tasks.size()},
                 {"arguments", job_arguments({build, workload.chip(), request})},
                 {"inputs", inputs_json(workload.parameters(), request.arguments)},
                 {"model", options.timing.model},
                 {"source", kTimeSourceNames[result.source]},
                 {"checked", result.checked},
                 {"instructions", result.instructions},
                 {"tile_ops", result.tile_ops},
                 {"tile_ops_executed", result.tile_ops_executed},
                 {"assumed", assumptions(workload, request.arguments, options)},
                 {"findings", to_json(result.findings, path)},
                 {"warnings", to_json(result.warnings, path)},
                 {"assumed_costs", facts.ops_of_assumed_cost}});
  if (options.loading.dtype) object["dtype"] = kElementNames[*options.loading.dtype];
  object.update(conditions_json(request.timing));
  if (options.device == "cpu") object["source"] = "cpu";
  if (result.built) add_to_json(*result.built, object);
  if (!result.timing) return object;
  object.update({{"time_us", result.timing->time_us}, {"cycles", result.timing->cycles}});
  result.card ? add_to_json(*result.card, object) : add_to_json(*result.timing, object);
  if (!result.stream.empty()) object["kernels"] = stream_json(build.graph, result.stream);
  if (facts.analysis) add_to_json(*result.graph_run, *facts.analysis, object);
  if (result.graph_run && options.timeline) add_timeline_to_json(*result.graph_run, object);
  return object;
}

using Interval = std::optional<std::array<double, 2>>;

/// An ONNX graph of several tasks, which is reported by its nodes.
bool is_model(const Build& build) { return build.lowered && build.graph.tasks.size() > 1; }

/// A line for a chip whose cores are not grouped as a real one's are, with any kernel that leaves some idle.
std::string core_ratio_note(const TaskGraph& graph, const Chip& chip) {
  const int ratio = vector_cores_per_cube(chip);
  if (ratio == kVectorCoresPerBlock) return "";
  std::string text =
      fmt::format("{} cube cores with {} vector core(s) each, which no card has", chip.cube_cores, ratio);
  for (const Task& task : graph.tasks)
    if (const Kernel& kernel = task.compiled.kernel;
        kernel.programs.size() > 1 && vector_cores_per_block(kernel) < ratio)
      return fmt::format("{}; {} is written for {} of them, and leaves the rest idle\n", text, kernel.name,
                         vector_cores_per_block(kernel));
  return text + "\n";
}

void say_setup(const RunOptions& options, const Workload& workload, const Build& build,
               const RunRequest& request, RunReport& report) {
  constexpr size_t kWidth = 160;
  std::string assumed = assumptions(workload, request.arguments, options);
  if (is_model(build)) {
    report.say("{} on {}: {} kernel(s) in {} tasks; `ptolab knobs` lists their schedules\n", build.graph.name,
               workload.chip().name, build.lowered->dispatch.kernels.size(), build.graph.tasks.size());
    // A size that was made up is never left out.
    if (const size_t cut = assumed.find(", ", kWidth);
        cut != std::string::npos && assumed.find(" = ", cut) == std::string::npos)
      assumed =
          fmt::format("{} and {} more", assumed.substr(0, cut), std::ranges::count(assumed.substr(cut), ','));
  } else {
    for (const Task& task : build.graph.tasks)
      report.say("{} on {}, {} block(s), {}\n", task.compiled.kernel.name, workload.chip().name, task.blocks,
                 to_string(task.compiled.choices));
    report.say("{}", plans_text(build));
    if (!build.settings.empty()) report.say("schedule: {}\n", to_string(build.settings));
  }
  report.say("{}", core_ratio_note(build.graph, workload.chip()));
  if (!assumed.empty()) report.say("{}\n", assumed);
  if (report.result.built) report.say("{}", to_text(*report.result.built));
}

void say_time(const RunOptions& options, const Interval& interval, RunReport& report) {
  const RunResult& result = report.result;
  report.say("{:.3f} us {} ({} model), {} cycles, {} tile instructions, {}\n", result.timing->time_us,
             kTimeSourceNames[result.source], options.timing.model, result.timing->cycles,
             result.instructions, result.checked ? "checked" : "not checked");
  if (interval)
    report.say("on silicon, expect {:.1f} to {:.1f} us in 9 cases of 10\n", (*interval)[0], (*interval)[1]);
}

void say_causes(const Build& build, const RunFacts& facts, RunReport& report) {
  const RunResult& result = report.result;
  Timing timing = *result.timing;
  // A stream's is the list of its kernels.
  if (is_model(build) && !result.stream.empty()) timing.critical_path.clear();
  report.say("\n{}", explain(timing, build.graph.tasks[0].text));
  if (const auto& names = facts.ops_of_assumed_cost; !names.empty())
    report.say("\nassumed, with no measurement behind it: the cost of {}\n", fmt::join(names, ", "));
  if (!result.stream.empty() && !is_model(build))
    report.say("\n{}", stream_table(build.graph, result.stream));
  if (!facts.analysis) return;
  const GraphRun& run = *result.graph_run;
  report.say("\non the AICPU: {}\n{}", describe_setup(run), explain(run, *facts.analysis));
  if (!is_model(build)) report.say("\n{}", kernel_table(run, *facts.analysis));
}

void describe(const RunOptions& options, const Workload& workload, const Build& build,
              const RunRequest& request, const RunFacts& facts, const Interval& interval, RunReport& report) {
  const RunResult& result = report.result;
  say_setup(options, workload, build, request, report);
  if (!result.timing && result.findings.empty())
    return report.say("{}; {} tile instructions, {}\n",
                      options.device == "cpu" ? "values from PTO's CPU mode, which gives no time"
                                              : "no tile op did any work, so there is no time",
                      result.instructions, result.checked ? "checked" : "not checked");
  if (!result.timing)
    return report.say("{} fault(s), so no time is given and nothing is saved\n", result.findings.size());
  report.say("{}\n", to_string(conditions_of(request.timing)));
  if (result.card)
    return report.say("{}{}", stream_note(build.graph, request.timing.launch),
                      to_text(*result.card, result.source, result.checked));
  say_time(options, interval, report);
  say_causes(build, facts, report);
}

/// For one that has a time.
void describe_model(const RunOptions& options, const Workload& workload, const Build& build,
                    const RunRequest& request, const RunFacts& facts, const Interval& interval,
                    const RunBound& bound, RunReport& report) {
  const RunResult& result = report.result;
  if (result.card)
    report.say("{}{}", stream_note(build.graph, request.timing.launch),
               to_text(*result.card, result.source, result.checked));
  else
    say_time(options, interval, report);
  report.say("{}\n{}\n", bound.text(), bound.kernel_table());
  say_setup(options, workload, build, request, report);
  report.say("{}\n", to_string(conditions_of(request.timing)));
  if (!result.card) say_causes(build, facts, report);
}

}  // namespace

OptionTable options_of(RunOptions& options) {
  return joined(
      {{{"FILE", "", &options.kernel,
         "A kernel in .pto or C++, an ONNX graph, or a folder of them; or the two C++ halves of a mixed "
         "kernel",
         kInput | kHalves},
        settings_option(options.settings),
        {"--save", "NAME=OUT.npy", &options.saves,
         "Write what a pointer holds after the run, a graph's inner value, or the tile of "
         "line:N[,iteration:N][,block:N][,core:cube|vector0|vector1][,file:NAME]"},
        {"--expect", "NAME=FILE.npy", &options.expected,
         "Compare what --save would write with a reference, and fail if it differs"},
        {"--max-prints", "N", &options.max_prints, "How often each tprint is shown; default 8"},
        {"--trace", "OUT.json", &options.trace, "Write a timeline for ui.perfetto.dev", kOutput},
        {"--timeline", "", &options.timeline,
         "With --json, add a row for every block and scheduler phase of a task graph"}},
       options_of(options.baseline),
       compile_options(options),
       argument_options(options),
       device_options(options),
       options_of(options.runtime),
       source_options(options)});
}

RunReport run(const RunOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  if (std::error_code ignored;
      !options.kernel.contents && std::filesystem::is_directory(options.kernel.path, ignored))
    return run_folder(options, audience);
  require_cpp_among({options.kernel}, options);
  return run_as_part(options, audience);
}

RunReport run_as_part(const RunOptions& options, const Audience& audience) {
  Settings settings(options.settings);
  BaselineGate gate(options.baseline);
  RunReport report = run_with(options, settings_of(options.kernel, settings), gate, audience);
  gate.store();
  return report;
}

RunReport run_with(RunOptions options, const KernelSettings& settings, BaselineGate& gate,
                   const Audience& audience,
                   const std::function<void(Workload&, const RunRequest&)>& after_run) {
  apply_settings(settings, options);
  RunReport report(audience);
  const ProgressLog progress(audience.on_progress);
  const std::unique_ptr<Workload> workload = load_workload(options.kernel, workload_options(options, report));
  const std::unique_ptr<Device> device = open_device(options.device);
  RunValues values(options, *workload, report);
  if (options.measure.vendor_auto && options.device == "sim")
    fail("the simulator cannot run --vendor-auto; it needs --device ascend or cpu");
  RunRequest request = request_for(*workload, options, report);
  const Build build = build_for(*workload->compilation(request.arguments), build_options(options),
                                workload->chip(), options, report);
  if (!request.check) require_valid_addresses(build.graph, workload->chip());
  if (options.device == "cpu" && !options.trace.empty())
    fail("--device cpu gives no times, so there is no --trace");
  request.timing.trace_path = options.trace;
  request.timing.explain = true;
  if (const std::optional<AicpuOptions> aicpu = aicpu_options(options.runtime)) {
    if (options.device != "sim")
      fail("the AICPU runtime is only simulated, so its options need --device sim");
    request.aicpu = std::make_shared<AicpuOptions>(*aicpu);
  }
  request.outputs = values.parameters();
  RunBound bound(build, workload->chip(), request);
  LoopPeriods loops(build.graph.tasks.size() == 1 ? build.graph.tasks[0].compiled.loops : nullptr,
                    request.timing);

  const auto run_once = [&] {
    RunRequest own = request;
    if (options.device == "sim") own.arguments = without_idle_weights(build.graph, request);
    return device->run_graph(build.graph, workload->chip(), std::move(own));
  };
  RunResult& result = report.result = run_once();
  const Task& waived_in = build.graph.tasks[result.faulty_task];
  const std::vector<WaivedFinding> waived = settings.waive(result.findings);
  if (!waived.empty() && result.findings.empty()) {
    // The checked run stopped before it had a time.
    request.check = false;
    result = run_once();
    // The check of a graph stops at its first faulty task.
    result.checked = build.graph.tasks.size() == 1;
  }
  request.timing.on_work = nullptr;
  if (result.timing) bound.conclude(request, result);
  const RunFacts facts(build.graph, result);
  const auto interval = interval_of(facts, workload->chip(), result, bound.us());
  if (result.findings.empty()) values.conclude(build, request);
  std::optional<BaselineVerdict> verdict;
  if (!result.findings.empty() || values.any_differs())
    report.status = kExitFaulty;
  else if (gate.is_on())
    verdict.emplace(gate.judge(baseline_entry(*workload, request, result)));
  if (result.findings.empty()) values.deliver();
  add_findings(build.graph.tasks[result.faulty_task], result.findings, "error", report);
  add_findings(build.graph.tasks[result.faulty_task], result.warnings, "warning", report);
  if (audience.wants_json) {
    nlohmann::ordered_json object = json_of(options, *workload, build, request, result, facts);
    if (interval) object["interval_us"] = *interval;
    if (result.timing) bound.add_to_json(object);
    if (result.timing) loops.add_to_json(*result.timing, object);
    values.add_to_json(object);
    if (!settings.file.empty())
      object.update({{"settings", settings.file}, {"waived", waived_json(waived_in, waived)}});
    if (verdict) object["baseline"] = verdict->json();
    report.say_json(object);
  } else {
    if (!settings.file.empty()) report.say("settings from {}\n", settings.file);
    say_waived(waived_in, waived, report);
    if (result.timing && is_model(build)) {
      describe_model(options, *workload, build, request, facts, interval, bound, report);
    } else {
      describe(options, *workload, build, request, facts, interval, report);
      if (result.timing) report.say("\n{}{}", loops.text(*result.timing), bound.text());
    }
    report.say("{}", values.text());
  }
  if (verdict) verdict->add_to(report);
  if (after_run && result.timing) after_run(*workload, request);
  return report;
}

}  // namespace ptolab::api
