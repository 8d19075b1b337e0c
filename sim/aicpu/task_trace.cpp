#include "sim/aicpu/task_trace.h"

#include <fmt/core.h>

#include <cmath>

#include "sim/timing/trace.h"

namespace ptolab {
namespace {

/// Beyond the processes of the cores' pipes.
constexpr int kCoreLanes = 1'000'000;
constexpr int kAicpuLanes = 2'000'000;

class Lanes {
 public:
  explicit Lanes(Trace& trace) : trace_(trace) {}

  void name_group(int group, std::string_view name) {
    trace_.event(
        fmt::format(R"("ph":"M","pid":{},"name":"process_name","args":{{"name":"{}"}})", group, name));
    trace_.event(fmt::format(R"("ph":"M","pid":{},"name":"process_sort_index","args":{{"sort_index":{}}})",
                             group, -group));
  }

  void name_lane(int group, int lane, std::string_view name) {
    trace_.event(
        fmt::format(R"("ph":"M",{},"name":"thread_name","args":{{"name":"{}"}})", track(group, lane), name));
  }

  /// `name` is JSON already.
  void slice(int group, int lane, std::string_view name, std::string_view category, double from, double to,
             std::string_view arguments) {
    if (to == kNever) return;
    trace_.event(fmt::format(R"("ph":"X",{},"name":{},"cat":"{}","ts":{:.3f},"dur":{:.3f},"args":{{{}}})",
                             track(group, lane), name, category, rounded(from), rounded(to) - rounded(from),
                             arguments));
  }

  void arrow(int id, const CoreDispatch& from, const CoreDispatch& to) {
    if (to.end == kNever) return;
    for (const auto& [phase, dispatch] : {std::pair{R"("s")", &from}, {R"("f","bp":"e")", &to}})
      trace_.event(fmt::format(R"("ph":{},{},"name":"dependence","cat":"dependence","id":{},"ts":{:.3f})",
                               phase, track(kCoreLanes, dispatch->core), (int64_t{1} << 40) + id,
                               (dispatch->start + dispatch->end) / 2));
  }

 private:
  static std::string track(int group, int lane) {
    return fmt::format(R"("pid":{},"tid":{})", group, group + 1 + lane);
  }
  static double rounded(double us) { return std::round(us * 1e3) / 1e3; }

  Trace& trace_;
};

}  // namespace

void add_lanes(const GraphRun& run, Trace& trace) {
  Lanes lanes(trace);
  lanes.name_group(kCoreLanes, "AI cores (simulated)");
  for (int core = 0; core < std::ssize(run.thread_of_core); ++core)
    lanes.name_lane(kCoreLanes, core, fmt::format("{} core {}", kCoreKindNames[run.kind_of(core)], core));
  lanes.name_group(kAicpuLanes, "AICPU (simulated)");
  for (int thread = 0; thread < run.threads; ++thread)
    lanes.name_lane(kAicpuLanes, thread, fmt::format("scheduler {}", thread));
  lanes.name_lane(kAicpuLanes, run.threads, "orchestrator");
  if (run.launch_us > 0 && !run.deadlocked) {
    lanes.name_lane(kAicpuLanes, run.threads + 1, "launch");
    lanes.slice(kAicpuLanes, run.threads + 1, R"("launch")", "launch",
                std::max(run.first_start - run.launch_us, 0.0), run.first_start, "");
  }

  std::map<int, std::string> names;
  std::vector<bool> has_arrow(run.tasks.size());
  for (const CoreDispatch& dispatch : run.dispatches) {
    const RuntimeTask& task = run.graph.tasks[dispatch.task];
    std::string& name = names[task.kernel_in(dispatch.slot)];
    if (name.empty()) name = json_string(run.graph.kernel_name(task.kernel_in(dispatch.slot)));
    lanes.slice(kCoreLanes, dispatch.core, name, "task", dispatch.start, dispatch.end,
                fmt::format(R"("task":"{}","block":{},"dispatch_us":{:.3f})", task.id, dispatch.block,
                            dispatch.sent));
    const int producer = run.tasks[dispatch.task].released_by;
    if (has_arrow[dispatch.task] || producer < 0 || run.tasks[producer].last_dispatch < 0) continue;
    has_arrow[dispatch.task] = true;
    lanes.arrow(dispatch.task, run.dispatches[run.tasks[producer].last_dispatch], dispatch);
  }
  for (const SchedulerPhase& phase : run.phases)
    lanes.slice(kAicpuLanes, phase.thread, fmt::format(R"("{}")", kPhaseKindNames[phase.kind]), "scheduler",
                phase.start, phase.end, fmt::format(R"("items":{})", phase.items));
  for (size_t i = 0; i < run.tasks.size(); ++i)
    lanes.slice(kAicpuLanes, run.threads, R"("submit")", "orchestrator", run.tasks[i].submit_start,
                run.tasks[i].submit_end, fmt::format(R"("task":"{}")", run.graph.tasks[i].id));
  for (const RingStall& stall : run.stalls)
    lanes.slice(kAicpuLanes, run.threads, fmt::format(R"("wait: {}")", kRingResourceNames[stall.resource]),
                "stall", stall.start, stall.end, "");
}

}  // namespace ptolab
