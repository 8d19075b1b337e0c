#include <nlohmann/json.hpp>

#include "api/kernel_commands.h"

namespace ptolab::api {
namespace {

/// A kernel that can no longer be simulated changes the conditions, so its measured time hides no slowdown.
BaselineEntry baseline_entry(const ptolab::ReplayOptions& options, const Replay& replay) {
  std::string conditions = fmt::format("replay scopes={} l2={}", options.long_scopes ? "long" : "short",
                                       kL2StateNames[options.timing.l2]);
  for (const DurationSource source :
       {DurationSource::Simulated, DurationSource::Measured, DurationSource::Given})
    conditions +=
        fmt::format(" {}={}", kDurationSourceNames[source], std::ranges::count(replay.sources, source));
  return {options.deps,         replay.chip,
          options.timing.model, std::string(kTimeSourceNames[TimeSource::Simulated]),
          conditions,           replay.run.timing.time_us};
}

}  // namespace

OptionTable options_of(ReplayOptions& options) {
  ptolab::ReplayOptions& capture = options.capture;
  return joined(
      {{{"DEPS.json", "", &capture.deps, "The runtime's task graph, or the folder that holds it", kInput},
        {"--measured", "SWIMLANE.json", &capture.measured,
         "Swimlane records: the durations, and what to compare with", kInput},
        {"--kernels", "DIR", &capture.kernels,
         "Run each task's kernel, in .pto or C++, from this folder on the core model"},
        {"--args", "FILE.json", &capture.arguments, "The scalars and tensor contents that a capture lacks",
         kInput},
        {"--task-us", "US", &capture.task_us, "The duration of each block that gets none from elsewhere"},
        {"--scopes", "short|long", either(capture.long_scopes, "short", "long"),
         "Close a scope after each task (default), or as late as the tasks' rings allow"},
        {"--trace", "OUT.json", &options.timing.trace_path, "Write a timeline for ui.perfetto.dev", kOutput},
        {"--timeline", "", &options.timeline, "With --json, add a row for every block and scheduler phase"}},
       options_of(options.baseline),
       options_of(options.runtime),
       without(compile_options(options), {"--set", "--greedy", "--tuning-table"}),
       without(device_options(options), {"--device"}),
       without(source_options(options), {"--dim", "--cache", "--entry"})});
}

ptolab::ReplayOptions replay_options(const ReplayOptions& options) {
  ptolab::ReplayOptions chosen = options.capture;
  chosen.check = !options.no_check;
  chosen.timing = options.timing;
  chosen.source = options.loading.source;
  chosen.compile = options.build.compile;
  chosen.aicpu = aicpu_options(options.runtime).value_or(AicpuOptions{});
  return chosen;
}

ReportOf<Replay> replay(const ReplayOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  return replay_as_part(options, audience);
}

ReportOf<Replay> replay_as_part(const ReplayOptions& options, const Audience& audience) {
  ReportOf<Replay> report(audience);
  require_valid(options.measure);
  if (options.timing.launch == LaunchMode::Stream)
    fail(
        "replay runs a capture on the AICPU's scheduler, and --launch stream has none; for a stream's L2, "
        "give --l2 dirty");
  if (options.capture.kernels.empty()) require_cpp_among({}, options);
  BaselineGate gate(options.baseline);
  const ptolab::ReplayOptions chosen = replay_options(options);

  const Replay& result = report.result = ptolab::replay(chosen);
  for (const auto& [task, finding] : result.run.findings) {
    const ReplayedKernel& kernel = result.kernels[result.run.kernels.of_task[task]];
    add_findings(
        finding.where.line > 0 ? Task{.path = kernel.path, .text = kernel.text} : Task{.path = chosen.deps},
        {finding}, "error", report);
    report.status = kExitFaulty;
  }
  std::optional<BaselineVerdict> verdict;
  if (gate.is_on() && result.run.findings.empty())
    verdict.emplace(gate.judge(baseline_entry(chosen, result)));
  gate.store();
  if (audience.wants_json) {
    nlohmann::ordered_json object{{"file", chosen.deps}, {"l2", kL2StateNames[options.timing.l2]}};
    add_to_json(result, object, options.timeline);
    if (verdict) object["baseline"] = verdict->json();
    report.say_json(object);
  } else {
    report.say("{} {}", chosen.deps, explain(result));
  }
  if (verdict) verdict->add_to(report);
  return report;
}

}  // namespace ptolab::api
