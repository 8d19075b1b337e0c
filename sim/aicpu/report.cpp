#include "sim/aicpu/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sim/aicpu/task_trace.h"
#include "support/json_input.h"
#include "support/json_or_null.h"
#include "support/printable.h"

namespace ptolab {
namespace {

using Json = nlohmann::ordered_json;

double share_of_time(const GraphRun& run, double us) {
  return run.timing.time_us > 0 ? 100 * us / run.timing.time_us : 0;
}

enum class PartKind : uint8_t { Kernel, Scheduling, Launch };
constexpr EnumNames<PartKind, 3> kPartKindNames{{{"kernel", "scheduling", "launch"}}};

struct PathPart {
  std::string name;
  PartKind kind = PartKind::Kernel;
  double us = 0;
};

/// Longest first.
std::vector<PathPart> parts_of_path(const GraphRun& run, const GraphAnalysis& analysis) {
  std::vector<PathPart> parts{{"launch", PartKind::Launch, run.launch_us}};
  for (size_t i = 0; i < analysis.kernels.size(); ++i)
    parts.push_back({run.kernels.names[i], PartKind::Kernel, analysis.kernels[i].critical_us});
  for (size_t i = 0; i < kOverheadNames.size(); ++i)
    parts.push_back({std::string(kOverheadNames.at(i)), PartKind::Scheduling, analysis.overhead_us.at(i)});
  std::erase_if(parts, [](const PathPart& part) { return part.us <= 0; });
  std::sort(parts.begin(), parts.end(), [](const PathPart& a, const PathPart& b) {
    return std::tie(b.us, a.name) < std::tie(a.us, b.name);
  });
  return parts;
}

std::vector<double> scheduler_busy_us(const GraphRun& run) {
  std::vector<double> busy(run.threads);
  for (const SchedulerPhase& phase : run.phases) busy[phase.thread] += phase.end - phase.start;
  return busy;
}

EnumArray<RingResource, double, 3> stalled_us(const GraphRun& run) {
  EnumArray<RingResource, double, 3> stalled{};
  for (const RingStall& stall : run.stalls) stalled[stall.resource] += stall.end - stall.start;
  return stalled;
}

std::string path_text(const GraphRun& run, const GraphAnalysis& analysis) {
  constexpr size_t kMostKernels = 8;
  std::string text = fmt::format(
      "critical path: {} kernels, of which {} waited for a core; edges alone need {:.2f} us\n",
      analysis.path.size(), std::ranges::count(analysis.path, true, &GraphAnalysis::Step::waited_for_core),
      analysis.dependence_bound_us);
  const auto row = [&](double us, std::string_view what) {
    text += fmt::format("  {:>10.2f} us {:>4.0f}%  {}\n", us, share_of_time(run, us), what);
  };
  size_t kernels = 0;
  double rest = 0;
  for (const PathPart& part : parts_of_path(run, analysis)) {
    if (part.kind == PartKind::Kernel && ++kernels > kMostKernels)
      rest += part.us;
    else
      row(part.us, (part.kind == PartKind::Scheduling ? "scheduling: " : "") + printable(part.name));
  }
  if (kernels > kMostKernels) row(rest, fmt::format("{} other kernels", kernels - kMostKernels));
  return text;
}

std::string idle_text(const GraphRun& run, const GraphAnalysis& analysis) {
  std::string text = fmt::format("{:<24}", "us for each core");
  for (const CoreKind kind : kCoreKinds)
    text += fmt::format("{:>16}", fmt::format("{} {}", analysis.cores[kind].count, kCoreKindNames[kind]));
  const auto row = [&](std::string_view what, double cube, double vector) {
    if (cube + vector > 0)
      text += fmt::format("\n  {:<22}{:>11.2f} {:>3.0f}%{:>11.2f} {:>3.0f}%", what, cube,
                          share_of_time(run, cube), vector, share_of_time(run, vector));
  };
  const auto& [cube, vector] = std::tie(analysis.cores[CoreKind::Cube], analysis.cores[CoreKind::Vector]);
  row("busy", cube.busy_us, vector.busy_us);
  row("idle: launch", run.launch_us, run.launch_us);
  for (size_t i = 0; i < kIdleCauseNames.size(); ++i)
    row(fmt::format("idle: {}", kIdleCauseNames.at(i)), cube.idle_us.at(i), vector.idle_us.at(i));
  return text + '\n';
}

std::string aicpu_text(const GraphRun& run) {
  std::string text = "schedulers busy for";
  for (const double busy : scheduler_busy_us(run)) text += fmt::format(" {:.1f},", busy);
  text.pop_back();
  text += fmt::format(" us; the last submit ends {:.1f} us after the orchestrator starts\n",
                      run.tasks.empty() ? 0 : run.tasks.back().submit_end);
  const auto stalled = stalled_us(run);
  for (size_t i = 0; i < stalled.size(); ++i)
    if (stalled.at(i) > 0)
      text += fmt::format("the orchestrator waited {:.1f} us for a ring's {}\n", stalled.at(i),
                          kRingResourceNames.at(i));
  for (const CollectorUsage& usage : run.collectors)
    text +=
        fmt::format("profiler, {}: {} records, {} dropped; {:.1f} us of AICPU time, {:.1f} of it waiting\n",
                    kCollectorNames[usage.kind], usage.records.produced, usage.records.dropped,
                    usage.spent_us, usage.waited_us);
  return text;
}

Json aicpu_json(const GraphRun& run) {
  Json stalls = Json::object();
  const auto stalled = stalled_us(run);
  for (size_t i = 0; i < stalled.size(); ++i) stalls[std::string(kRingResourceNames.at(i))] = stalled.at(i);
  return {{"policy", run.policy},
          {"threads", run.threads},
          {"runtime", kRuntimeVersionNames[run.version]},
          {"first_start_us", run.first_start},
          {"last_submit_us", run.tasks.empty() ? 0 : run.tasks.back().submit_end},
          {"scheduler_busy_us", scheduler_busy_us(run)},
          {"stalled_us", stalls}};
}

Json profiler_json(const GraphRun& run) {
  Json collectors = Json::object();
  for (const CollectorUsage& usage : run.collectors)
    collectors[std::string(kCollectorNames[usage.kind])] = {
        {"produced", usage.records.produced}, {"collected", usage.records.collected},
        {"dropped", usage.records.dropped},   {"buffers", usage.records.buffers},
        {"spent_us", usage.spent_us},         {"waited_us", usage.waited_us}};
  return {{"policy", kProfilerPolicyNames[run.profiler.policy]}, {"collectors", collectors}};
}

}  // namespace

std::string json_string(std::string_view text) { return json_text_of(Json(text)); }

std::string describe_setup(const GraphRun& run) {
  std::string collectors;
  for (size_t i = 0; i < kCollectorNames.size(); ++i)
    if (run.profiler.collectors.at(i)) collectors += fmt::format(" {}", kCollectorNames.at(i));
  return fmt::format("{} tasks, {} scheduler thread{}, policy {}, {}", run.graph.tasks.size(), run.threads,
                     run.threads == 1 ? "" : "s", run.policy,
                     collectors.empty() ? "no profiling" : "profiling" + collectors);
}

std::string explain(const GraphRun& run, const GraphAnalysis& analysis) {
  std::string text = path_text(run, analysis) + idle_text(run, analysis) + aicpu_text(run);
  if (analysis.figures.early > 0)
    text += fmt::format("{} of {} dispatches were early\n", analysis.figures.early, run.dispatches.size());
  return text;
}

std::string kernel_table(const GraphRun& run, const GraphAnalysis& analysis,
                         const std::function<std::string(int)>& more) {
  constexpr size_t kMostRows = 100;
  size_t width = 6;
  const size_t rows = std::min(analysis.kernels.size(), kMostRows);
  for (size_t i = 0; i < rows; ++i) width = std::clamp<size_t>(run.kernels.names[i].size(), width, 40);
  std::string text =
      fmt::format("{:<{}}  tasks   runs    mean us{}\n", "kernel", width, more ? more(-1) : "");
  for (size_t i = 0; i < rows; ++i) {
    const GraphAnalysis::Kernel& kernel = analysis.kernels[i];
    text +=
        printable(fmt::format("{:<{}} {:>6} {:>6} {:>10.2f}{}", run.kernels.names[i], width, kernel.tasks,
                              kernel.dispatches, kernel.mean_us(), more ? more(static_cast<int>(i)) : "")) +
        '\n';
  }
  if (rows < analysis.kernels.size())
    text += fmt::format("and {} more, which --json lists\n", analysis.kernels.size() - rows);
  return text;
}

void add_to_json(const DispatchFigures& figures, Json& object) {
  const auto add = [&](const char* key, std::optional<double> us) { object[key] = or_null(us); };
  add("dispatch_to_start_us", figures.idle_start_us);
  add("first_dispatch_to_start_us", figures.first_start_us);
  add("end_to_next_start_us", figures.back_to_back_us);
  add("end_to_seen_us", figures.seen_us);
}

void add_to_json(const GraphRun& run, const GraphAnalysis& analysis, Json& object) {
  object["time_us"] = run.timing.time_us;
  // An ordered object copies its values whenever it grows, and some of these are long.
  constexpr size_t kMostKeys = 64;
  object.get_ref<Json::object_t&>().reserve(kMostKeys);
  object["tasks"] = run.tasks.size();
  object["dispatches"] = run.dispatches.size();
  object["early_dispatches"] = analysis.figures.early;
  object["aicpu"] = aicpu_json(run);
  object["profiler"] = profiler_json(run);
  add_to_json(analysis.figures, object["medians"]);
  object["scheduling_us"] = std::accumulate(analysis.overhead_us.begin(), analysis.overhead_us.end(), 0.0);
  object["dependence_bound_us"] = analysis.dependence_bound_us;

  Json& path = object["critical_path"] = Json::array();
  for (const PathPart& part : parts_of_path(run, analysis))
    path.push_back(
        {{"line", 0}, {"op", part.name}, {"kind", kPartKindNames[part.kind]}, {"time_us", part.us}});
  Json& steps = object["critical_tasks"] = Json::array();
  for (const auto& [number, waited_for_core] : analysis.path) {
    const CoreDispatch& dispatch = run.dispatches[number];
    steps.push_back({{"task", std::to_string(run.graph.tasks[dispatch.task].id)},
                     {"kernel", run.kernels.names[run.kernels.of_task[dispatch.task]]},
                     {"core", dispatch.core},
                     {"start_us", dispatch.start},
                     {"end_us", dispatch.end},
                     {"waited_for_core", waited_for_core}});
  }

  for (const CoreKind kind : kCoreKinds) {
    const GraphAnalysis::Cores& cores = analysis.cores[kind];
    Json idle = Json::object();
    if (run.graph.launched) idle["launch"] = run.launch_us;
    for (size_t i = 0; i < cores.idle_us.size(); ++i)
      idle[std::string(kIdleCauseNames.at(i))] = cores.idle_us.at(i);
    object["core_time"][std::string(kCoreKindNames[kind])] = {
        {"count", cores.count}, {"busy_us", cores.busy_us}, {"idle_us", idle}};
  }
  Json& kernels = object["kernels"] = Json::array();
  for (size_t i = 0; i < analysis.kernels.size(); ++i) {
    const GraphAnalysis::Kernel& kernel = analysis.kernels[i];
    kernels.push_back({{"name", run.kernels.names[i]},
                       {"tasks", kernel.tasks},
                       {"runs", kernel.dispatches},
                       {"time_us", kernel.mean_us()},
                       {"critical_us", kernel.critical_us}});
  }
}

void add_timeline_to_json(const GraphRun& run, Json& object) {
  Json cores = Json::array();
  for (const CoreDispatch& dispatch : run.dispatches) {
    const RuntimeTask& task = run.graph.tasks[dispatch.task];
    cores.push_back({{"core", dispatch.core},
                     {"kind", kCoreKindNames[run.kind_of(dispatch.core)]},
                     {"task", std::to_string(task.id)},
                     {"kernel", run.graph.kernel_name(task.kernel_in(dispatch.slot))},
                     {"block", dispatch.block},
                     {"dispatch_us", dispatch.sent},
                     {"start_us", dispatch.start},
                     {"end_us", dispatch.end},
                     {"seen_us", dispatch.seen}});
    if (dispatch.early) cores.back()["doorbell_us"] = dispatch.rung;
  }
  Json phases = Json::array();
  for (const SchedulerPhase& phase : run.phases)
    phases.push_back({{"thread", phase.thread},
                      {"kind", kPhaseKindNames[phase.kind]},
                      {"start_us", phase.start},
                      {"end_us", phase.end},
                      {"items", phase.items}});
  for (const auto& task : run.tasks)
    phases.push_back({{"thread", run.threads},
                      {"kind", "submit"},
                      {"start_us", task.submit_start},
                      {"end_us", task.submit_end},
                      {"items", 1}});
  object["timeline"]["cores"] = std::move(cores);
  object["timeline"]["phases"] = std::move(phases);
}

}  // namespace ptolab
