// The thread that runs the graph-building function, and submits its tasks into the rings.
#include <unordered_map>

#include "sim/aicpu/runtime.h"
#include "support/arithmetic.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

constexpr int64_t kOutputAlignment = 1024;

int64_t heap_bytes_of(const RuntimeTask& task) {
  int64_t bytes = 0;
  for (const TaskArgument& argument : task.arguments)
    if (argument.tag == ArgumentTag::Output)
      bytes += round_up(argument.span() * element_bytes_of(argument.type), kOutputAlignment);
  return bytes;
}

class Orchestrator final : public AicpuThread {
 public:
  explicit Orchestrator(AicpuRuntime& runtime)
      : AicpuThread(runtime.simulation, "orchestrator", 1, runtime.chip.clock_mhz),
        runtime_(runtime),
        costs_(runtime.costs),
        tasks_(runtime.graph.tasks) {
    for (int task = 0; task < std::ssize(tasks_); ++task)
      if (tasks_[task].scope >= 0) scopes_[tasks_[task].scope].push_back(task);
  }

 private:
  Routine run() override {
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      if (task % 256 == 0) check_interrupt();
      const int own_scope = task;
      const std::span<const int> scope = tasks_[task].scope < 0
                                             ? std::span(&own_scope, 1)
                                             : std::span<const int>(scopes_[tasks_[task].scope]);
      now_ += costs_.orchestrate_us;
      if (task == scope.front()) record_scope(task, false);
      co_await wait_for_room(task);
      take_room(task);

      TaskTimes& times = runtime_.run.tasks[task];
      times.submit_start = now_;
      now_ += costs_.submit_us + (tasks_[task].manual ? 0 : costs_.lookup_us);
      if (runtime_.run.version == RuntimeVersion::August) now_ += runtime_.link_us(task);
      times.submit_end = now_;
      runtime_.profiler.submitted(now_, task);
      co_await catch_up();
      ++runtime_.submitted;
      if (runtime_.run.version == RuntimeVersion::August) {
        runtime_.link(task, now_);
      } else {
        runtime_.unwired.push_back(task);
        runtime_.schedulers[0]->notify(now_);
      }
      if (task != scope.back()) continue;
      for (const int member : scope) runtime_.release(member, now_);
      record_scope(task, true);
    }
  }

  Routine wait_for_room(int task) {
    co_await catch_up();
    runtime_.states[task].heap_bytes = heap_bytes_of(tasks_[task]);
    const std::span<const int> producers = runtime_.links.producers(task);
    unfinished_.assign(producers.begin(), producers.end());
    while (const std::optional<RingResource> lacking = find_lacking(task)) {
      runtime_.lacking = lacking;
      runtime_.schedulers[0]->notify(now_);
      const double start = now_;
      const double news = co_await sleep();
      now_ = std::max(now_, news);
      if (now_ > start) runtime_.run.stalls.push_back({*lacking, start, now_});
    }
    runtime_.lacking.reset();
  }

  std::optional<RingResource> find_lacking(int task) {
    const TaskRing& ring = runtime_.rings[tasks_[task].ring()];
    if (std::ssize(ring.tasks) >= costs_.ring_tasks - 1) return RingResource::Slots;
    if (runtime_.states[task].heap_bytes > costs_.ring_heap_bytes - ring.heap_bytes)
      return RingResource::Heap;
    std::erase_if(unfinished_, [&](int producer) { return runtime_.completed(producer); });
    if (std::ssize(unfinished_) > costs_.ring_dependences - ring.links) return RingResource::Links;
    return std::nullopt;
  }

  void take_room(int task) {
    AicpuRuntime::TaskState& state = runtime_.states[task];
    TaskRing& ring = runtime_.rings[tasks_[task].ring()];
    state.links = std::ssize(unfinished_);
    ring.tasks.push_back(task);
    ring.heap_bytes += state.heap_bytes;
    ring.links += state.links;
    for (const int producer : runtime_.links.producers(task))
      if (int& holders = runtime_.states[producer].holders; holders > 0) ++holders;
  }

  void record_scope(int task, bool is_end) {
    const TaskRing& ring = runtime_.rings[tasks_[task].ring()];
    const auto depth = static_cast<int16_t>(tasks_[task].ring());
    runtime_.profiler.scope(now_, {.heap_end = static_cast<uint64_t>(ring.heap_bytes),
                                   .task_end = static_cast<int32_t>(ring.tasks.size()),
                                   .links_end = static_cast<int32_t>(ring.links),
                                   .depth = depth,
                                   .ring = depth,
                                   .is_end = is_end});
  }

  AicpuRuntime& runtime_;
  const AicpuParameters& costs_;
  const std::vector<RuntimeTask>& tasks_;
  std::unordered_map<int, std::vector<int>> scopes_;
  std::vector<int> unfinished_;  ///< Producers of the task in hand.
};

}  // namespace

std::unique_ptr<AicpuThread> make_orchestrator(AicpuRuntime& runtime) {
  return std::make_unique<Orchestrator>(runtime);
}

}  // namespace ptolab
