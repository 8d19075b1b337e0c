#include "sim/aicpu/runtime.h"

#include <cmath>

#include "support/error.h"
#include "support/progress_log.h"

namespace ptolab {

int places_for(const Chip& chip, TaskShape shape) {
  return shape == TaskShape::Cube || shape == TaskShape::Mixed ? chip.cube_cores : chip.vector_cores;
}

AicpuRuntime::AicpuRuntime(const Chip& target, GraphRun& result, const TaskLinks& task_links,
                           SchedulingPolicy& order, const CoreModel* kernels)
    : chip(target),
      costs(target.aicpu),
      run(result),
      graph(result.graph),
      links(task_links),
      policy(order),
      states(graph.tasks.size()),
      early(*this),
      slots(result.thread_of_core.size()),
      profiler(target, result, task_links),
      cores(simulation, target, result, kernels,
            [this](int core, double time) { schedulers[run.thread_of_core[core]]->notify(time); }),
      orchestrator(make_orchestrator(*this)) {
  run.tasks.assign(graph.tasks.size(), {});
  run.dispatches.clear();
  run.phases.clear();
  run.stalls.clear();
  for (int thread = 0; thread < run.threads; ++thread) schedulers.push_back(make_scheduler(*this, thread));
}

void AicpuRuntime::simulate() {
  orchestrator->start();
  for (const auto& scheduler : schedulers) scheduler->start();
  simulation.run();

  std::optional<TaskFinding> deadlock = cores.deadlock();
  if (!deadlock && lacking) deadlock = {submitted, {FaultKind::Deadlock, describe_full_ring()}};
  run.deadlocked = deadlock.has_value();
  if (deadlock) return run.findings.push_back(std::move(*deadlock));
  for (int task = 0; task < std::ssize(states); ++task)
    if (!completed(task)) throw InternalError(graph.describe(task) + " was never completed");

  run.first_start = run.dispatches.empty() ? 0 : kNever;
  run.last_end = 0;
  for (const CoreDispatch& dispatch : run.dispatches) {
    run.first_start = std::min(run.first_start, dispatch.start);
    run.last_end = std::max(run.last_end, dispatch.end);
  }
  profiler.finish();
  run.timing = cores.usage();
  if (const std::optional<GraphLaunch>& launch = cores.launch()) {
    run.launch_us = launch->before_first_start_us();
    run.timing.launch_us = launch->total_us();
  }
  run.timing.time_us = run.launch_us + (run.last_end - run.first_start);
  run.timing.cycles = std::llround(std::min(run.timing.time_us * chip.clock_mhz, 0x1p62));
}

std::string AicpuRuntime::describe_full_ring() const {
  const int number = graph.tasks[submitted].ring();
  const TaskRing& ring = rings[number];
  const auto [size, key] = lacking == RingResource::Slots ? std::pair{costs.ring_tasks, "ring_tasks"}
                           : lacking == RingResource::Heap
                               ? std::pair{costs.ring_heap_bytes, "ring_heap_bytes"}
                               : std::pair{costs.ring_dependences, "ring_dependences"};
  const std::string remedy = fmt::format("raise aicpu.{} from {}", key, size);
  if (ring.tasks.empty())
    return fmt::format("{} needs {} bytes for its outputs, more than the whole heap of ring {}; {}",
                       graph.describe(submitted), states[submitted].heap_bytes, number, remedy);
  return fmt::format(
      "ring {} is full ({}), so {} cannot be submitted. Its {} tasks are finished, but the oldest, {}, is in "
      "a "
      "scope that is still open, and nothing can be reclaimed before it; split the scope, or {}",
      number, kRingResourceNames[*lacking], graph.describe(submitted), ring.tasks.size(),
      graph.describe(ring.tasks.front()), remedy);
}

void AicpuRuntime::link(int task, double now) {
  TaskState& state = states[task];
  for (const int producer : links.producers(task)) {
    if (completed(producer)) {
      run.tasks[task].unblocked = std::max(run.tasks[task].unblocked, run.tasks[producer].completed);
    } else {
      states[producer].waiting.push_back(task);
      ++state.unfinished_producers;
    }
  }
  if (state.unfinished_producers == 0) {
    make_ready(task, now, -1);
    share(task, now);
  } else if (early.enabled()) {
    early.linked(task, now);
  }
}

void AicpuRuntime::make_ready(int task, double now, int released_by) {
  ProgressLog::note(task, graph.tasks.size(), "timing");
  TaskTimes& times = run.tasks[task];
  times.ready = now;
  times.released_by = released_by;
  if (released_by >= 0) times.unblocked = now;
  const RuntimeTask& submitted_task = graph.tasks[task];
  states[task].unseen_dispatches = int64_t{submitted_task.blocks} * submitted_task.cores_per_block();
}

void AicpuRuntime::share(int task, double now) {
  const RuntimeTask& ready_task = graph.tasks[task];
  // Blocks that were staged early need only their doorbells.
  const bool staged = states[task].next_block > 0 && states[task].next_block == ready_task.blocks;
  if (!staged) starts_together(ready_task) ? ready.together.push_back(task) : enqueue(task, now);
  notify_schedulers(now);
}

void AicpuRuntime::enqueue(int task, double now) {
  const double priority = policy.priority(task, now);
  if (std::isnan(priority)) fail("the policy gave {} a priority that is not a number", graph.describe(task));
  ready.of_shape[graph.tasks[task].shape()].push(task, priority);
}

void AicpuRuntime::release(int task, double now) {
  if (--states[task].holders > 0) return;
  TaskRing& ring = rings[graph.tasks[task].ring()];
  for (; !ring.tasks.empty() && states[ring.tasks.front()].holders == 0; ring.tasks.pop_front()) {
    ring.heap_bytes -= states[ring.tasks.front()].heap_bytes;
    ring.links -= states[ring.tasks.front()].links;
    if (lacking) orchestrator->notify(now);
  }
}

void AicpuRuntime::notify_schedulers(double now) {
  for (const auto& scheduler : schedulers) scheduler->notify(now);
}

}  // namespace ptolab
