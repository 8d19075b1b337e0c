#include "sim/aicpu/early_dispatch.h"

#include "sim/aicpu/runtime.h"

namespace ptolab {

EarlyDispatch::EarlyDispatch(AicpuRuntime& runtime) : runtime_(runtime) {
  // As with the pending slot, the PMU's counters would take in the next kernel.
  if (runtime.chip.effects[Effect::EarlyDispatch] && !runtime.run.profiler.collectors[CollectorKind::Pmu] &&
      std::ranges::any_of(runtime.graph.tasks, &RuntimeTask::early_dispatch))
    states_.resize(runtime.graph.tasks.size());
}

void EarlyDispatch::linked(int task, double now) {
  if (runtime_.graph.tasks[task].shape() == TaskShape::Dummy) return;
  int unannounced = 0;
  for (const int producer : runtime_.links.producers(task)) {
    if (!runtime_.graph.tasks[producer].early_dispatch) return;
    if (!runtime_.completed(producer) && !states_[producer].announced) ++unannounced;
  }
  states_[task].unannounced_producers = unannounced;
  if (unannounced == 0) add_candidate(task, now);
}

void EarlyDispatch::sent(int dispatch) {
  const CoreDispatch& block = runtime_.run.dispatches[dispatch];
  ++states_[block.task].sent;
  if (block.early) states_[block.task].staged.push_back(dispatch);
}

void EarlyDispatch::ring(int task, double& now) {
  std::vector<int>& staged = states_[task].staged;
  const auto has_its_core = [&](int dispatch) {
    return runtime_.slots[runtime_.run.dispatches[dispatch].core].running == dispatch;
  };
  if (staged.empty() || !is_ready(task)) return;
  if (starts_together(runtime_.graph.tasks[task]) && !std::ranges::all_of(staged, has_its_core)) return;
  const double load = runtime_.cores.load(now);
  for (const int dispatch : staged)
    runtime_.cores.ring(dispatch, now += runtime_.costs.register_write_us, load);
  staged.clear();
}

void EarlyDispatch::announce(int task, double& now) {
  const RuntimeTask& producer = runtime_.graph.tasks[task];
  TaskState& state = states_[task];
  // A consumer that came sooner could hold the very cores that the producer still needs.
  if (!producer.early_dispatch || state.announced || !state.staged.empty() || state.sent == 0 ||
      state.sent < int64_t{producer.blocks} * producer.cores_per_block())
    return;
  state.announced = true;
  for (const int consumer : runtime_.states[task].waiting) {
    now += runtime_.costs.resolve_us;
    if (int& left = states_[consumer].unannounced_producers; left > 0 && --left == 0)
      add_candidate(consumer, now += runtime_.costs.ready_us);
  }
}

TaskQueues& EarlyDispatch::candidates() {
  for (ReadyTasks& queue : candidates_.of_shape)
    while (!queue.empty() && is_ready(queue.front())) queue.pop();
  while (!candidates_.together.empty() && is_ready(candidates_.together.front()))
    candidates_.together.pop_front();
  return candidates_;
}

void EarlyDispatch::add_candidate(int task, double now) {
  const RuntimeTask& candidate = runtime_.graph.tasks[task];
  if (starts_together(candidate))
    candidates_.together.push_back(task);
  else
    candidates_.of_shape[candidate.shape()].push(task, 0);
  runtime_.notify_schedulers(now);
}

bool EarlyDispatch::is_ready(int task) const { return runtime_.run.tasks[task].ready != kNever; }

}  // namespace ptolab
