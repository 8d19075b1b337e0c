#include "sim/aicpu/run.h"

#include "models/registry.h"
#include "sim/aicpu/dependence_checker.h"
#include "sim/aicpu/runtime.h"
#include "sim/aicpu/task_trace.h"
#include "sim/timing/trace.h"
#include "support/error.h"

namespace ptolab {
namespace {

constexpr int kMostThreads = 64;
constexpr int64_t kMostBlocksPerLimit = 10;

void require_runnable(const Chip& chip, const RuntimeGraph& graph, const Limits& limits) {
  if (std::ssize(graph.tasks) > limits.tasks)
    fail("the graph has {} tasks, but the limit is {} (--max-tasks)", graph.tasks.size(), limits.tasks);
  int64_t blocks = 0;
  for (int number = 0; number < std::ssize(graph.tasks); ++number) {
    const RuntimeTask& task = graph.tasks[number];
    if (task.shape() == TaskShape::Dummy) continue;
    if (task.blocks < 1 || task.blocks > limits.blocks)
      fail("{} must have from 1 to {} blocks (--max-blocks), but has {}", graph.describe(number),
           limits.blocks, task.blocks);
    blocks += task.blocks;
    if (task.shape() == TaskShape::Mixed && task.kernels[2] >= 0 &&
        task.slots() - 1 > vector_cores_per_cube(chip))
      fail("{} needs {} vector cores to a cube core, but this chip has {}", graph.describe(number),
           task.slots() - 1, vector_cores_per_cube(chip));
    const int places = places_for(chip, task.shape());
    if (places < (task.sync_start ? task.blocks : 1))
      fail("{} must start {} {} block(s) together, but {} holds {}", graph.describe(number),
           task.sync_start ? task.blocks : 1, kTaskShapeNames[task.shape()], chip.name, places);
  }
  if (blocks / kMostBlocksPerLimit > std::min(limits.blocks, int64_t{INT32_MAX} / 4 / kMostBlocksPerLimit))
    fail("the tasks have {} blocks together, more than {} times the limit for one (--max-blocks)", blocks,
         kMostBlocksPerLimit);
}

GraphRun prepare(const Chip& chip, RuntimeGraph graph, const AicpuOptions& options) {
  GraphRun run{.graph = std::move(graph),
               .policy = options.policy,
               .threads = options.threads.value_or(chip.aicpu.scheduler_threads),
               .version = options.version.value_or(RuntimeVersion::August),
               .profiler = options.profiler.value_or(ProfilerOptions{}),
               .cube_cores = chip.cube_cores};
  if (run.threads < 1 || run.threads > kMostThreads)
    fail("--threads must be from 1 to {}, but is {}", kMostThreads, run.threads);
  if (run.profiler.buffer_records.value_or(1) < 1) fail("--profile-records must be at least 1");
  run.kernels = KernelGroups(run.graph);
  run.timing.clock_mhz = chip.clock_mhz;
  for (int core = 0; core < chip.cube_cores; ++core) run.thread_of_core.push_back(core % run.threads);
  for (int core = 0; core < chip.vector_cores; ++core)
    run.thread_of_core.push_back(core / vector_cores_per_cube(chip) % run.threads);
  return run;
}

std::vector<PolicyTask> policy_tasks(const GraphRun& run, const TaskLinks& links) {
  std::vector<PolicyTask> tasks;
  for (const RuntimeTask& task : run.graph.tasks) {
    const int number = static_cast<int>(tasks.size());
    tasks.push_back({run.kernels.names[run.kernels.of_task[number]], task.shape(), task.blocks,
                     task.durations_us.empty() ? 0 : std::ranges::max(task.durations_us),
                     links.consumers(number)});
  }
  for (const CoreDispatch& dispatch : run.dispatches)
    tasks[dispatch.task].block_us = std::max(tasks[dispatch.task].block_us, dispatch.end - dispatch.start);
  return tasks;
}

/// Passes on only what the counters of bandwidth need.
class BandwidthOnly final : public Listener {
 public:
  explicit BandwidthOnly(Listener& trace) : trace_(trace) {}

  void block_started(int, CoreId, double) override {}
  void worked(PipeId, const Site*, double, double, double) override {}
  void stalled(PipeId, const Site*, Stall, double, double) override {}
  void flag_set(PipeId, Pipe, int) override {}
  void flag_taken(PipeId, Pipe, int) override {}
  void transferred(double start, double end, double bytes, double hbm_bytes) override {
    trace_.transferred(start, end, bytes, hbm_bytes);
  }

 private:
  Listener& trace_;
};

class GraphSimulator {
 public:
  GraphSimulator(const Chip& chip, GraphRun& run, std::span<const TaskKernel> kernels,
                 const GraphRequest& request)
      : chip_(chip), run_(run), kernels_(kernels), request_(request), links_(run.graph) {}

  void run(Listener* listener) {
    const bool simulates = std::ranges::any_of(kernels_, &TaskKernel::executable);
    std::optional<DependenceChecker> checker;
    if (simulates && request_.check) checker.emplace(run_.graph, links_, kernels_);
    if (simulates && run_.policy != kDocumentedPolicy) {
      // Other policies go by durations, which only a run can give.
      make_policy(run_.policy, chip_, policy_tasks(run_, links_));
      reset_models();
      if (!pass(kDocumentedPolicy, nullptr, nullptr)) return;
    }
    if (simulates) reset_models();
    if (simulates && request_.timing.l2 == L2State::Warm) {
      if (!pass(run_.policy, nullptr, nullptr)) return;
      models_->memory->next_launch();
    }
    pass(run_.policy, checker ? &*checker : nullptr, listener);
    if (checker) std::ranges::move(checker->findings, std::back_inserter(run_.findings));
  }

 private:
  void reset_models() {
    models_ = make_models(request_.timing.model, chip_, static_cast<int>(run_.thread_of_core.size()),
                          request_.timing.l2);
    models_->on_transfer = request_.timing.on_transfer;
    if (models_->formula)
      fail(
          "the model '{}' gives a time without a schedule, so tasks cannot share a chip in it; use "
          "'detailed'",
          request_.timing.model);
  }

  /// Returns false after a deadlock.
  bool pass(std::string_view policy_name, DependenceChecker* checker, Listener* listener) {
    const std::vector<PolicyTask> tasks = policy_tasks(run_, links_);
    const std::unique_ptr<SchedulingPolicy> policy = make_policy(std::string(policy_name), chip_, tasks);
    std::optional<CoreModel> model;
    if (models_) model.emplace(CoreModel{kernels_, *models_, request_.limits, checker, listener});
    AicpuRuntime(chip_, run_, links_, *policy, model ? &*model : nullptr).simulate();
    return !run_.deadlocked;
  }

  const Chip& chip_;
  GraphRun& run_;
  std::span<const TaskKernel> kernels_;
  const GraphRequest& request_;
  const TaskLinks links_;
  std::optional<Models> models_;
};

}  // namespace

GraphRun run_on_aicpu(const Chip& chip, RuntimeGraph graph, std::span<const TaskKernel> kernels,
                      const GraphRequest& request) {
  require_runnable(chip, graph, request.limits);
  for (size_t i = 0; i < graph.tasks.size(); ++i)
    if (graph.tasks[i].shape() != TaskShape::Dummy && graph.tasks[i].durations_us.empty() &&
        (kernels.empty() || kernels[i].executable == nullptr))
      fail("{} has neither a kernel nor a duration", graph.describe(static_cast<int>(i)));
  GraphRun run = prepare(chip, std::move(graph), request.aicpu);
  GraphSimulator simulator(chip, run, kernels, request);
  if (request.timing.trace_path.empty()) {
    simulator.run(nullptr);
    return run;
  }
  Trace trace(request.timing.trace_path, chip.clock_mhz);
  BandwidthOnly bandwidth(trace);
  simulator.run(request.trace_pipes ? static_cast<Listener*>(&trace) : &bandwidth);
  add_lanes(run, trace);
  trace.commit();
  return run;
}

}  // namespace ptolab
