// A scheduler thread: it polls its own cores one after another, then fills them from the shared queues.
#include <cmath>

#include "sim/aicpu/runtime.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

/// For even and odd threads.
constexpr std::array kShapesByPriority{std::array{TaskShape::Mixed, TaskShape::Cube, TaskShape::Vector},
                                       std::array{TaskShape::Mixed, TaskShape::Vector, TaskShape::Cube}};
/// Finished tasks are released when there is nothing else to do, or when so many have gathered.
constexpr size_t kMostUnreleased = 256;
constexpr int kAnyThread = -1;

class Scheduler final : public AicpuThread {
 public:
  Scheduler(AicpuRuntime& runtime, int thread)
      : AicpuThread(runtime.simulation, "scheduler" + std::to_string(thread), 2 + thread,
                    runtime.chip.clock_mhz),
        runtime_(runtime),
        costs_(runtime.costs),
        dispatches_(runtime.run.dispatches),
        thread_(thread),
        polls_(runtime.run.version == RuntimeVersion::June ? 2 : 1),
        wires_(thread == 0 && runtime.run.version == RuntimeVersion::June) {
    for (int core = 0; core < std::ssize(runtime.slots); ++core)
      if (runtime.run.thread_of_core[core] == thread) cores_.push_back(core);
  }

 private:
  Routine run() override {
    for (double news = 0;;) {
      if (++loop_ % 1024 == 0) check_interrupt();
      if (now_ > kLongestRunUs)
        fail("the graph takes more than {} us, which the model cannot resolve", kLongestRunUs);
      worked_ = false;
      co_await poll();
      co_await catch_up();
      // A loop that was woken for its second poll must not see the queues as they are by then.
      const bool too_early = polls_ > 1 && now_ < news;
      if (!too_early) {
        if (wires_ && wiring_due() <= now_) co_await wire();
        if (!runtime_.ready[TaskShape::Dummy].empty()) co_await complete_dummies();
        co_await dispatch();
      }
      if (polls_ > 1) co_await poll();
      if (unreleased_.size() >= (worked_ ? kMostUnreleased : 1)) co_await release();
      if (worked_ || too_early) continue;

      // Loops that can find nothing are skipped whole, so the others keep their times.
      double period = costs_.loop_us;
      for (const int core : cores_) {
        if (runtime_.slots[core].running < 0) continue;
        period += costs_.register_read_us + costs_.poll_us;
        notify(next_change(core));
      }
      period *= polls_;
      if (wires_) notify(wiring_due());
      news = co_await sleep();
      const double skipped = std::max(0.0, std::ceil((news - now_) / period) - 1);
      now_ += skipped * period;
      loop_ += static_cast<uint32_t>(std::fmod(skipped, 0x1p32));
    }
  }

  /// When a busy core's COND register first shows something that the scheduler acts on. The register keeps
  /// only its last value, so with a task pending the running one's end is inferred from the other's start.
  double next_change(int core) const {
    const CoreSlots& slots = runtime_.slots[core];
    const CoreDispatch& latest = dispatches_[slots.latest];
    return (slots.pending < 0 && slots.acknowledged ? latest.end : latest.start) + costs_.to_aicpu_us;
  }

  Routine poll() {
    now_ += costs_.loop_us;
    for (const int core : cores_) {
      CoreSlots& slots = runtime_.slots[core];
      if (slots.running < 0) continue;
      now_ += costs_.register_read_us + costs_.poll_us;
      if (next_change(core) > now_ && next_change(core) != kNever) continue;
      co_await catch_up();
      std::array<int, 2> finished{-1, -1};
      if (slots.pending >= 0 && next_change(core) <= now_)
        finished[0] = std::exchange(slots.running, std::exchange(slots.pending, -1));
      else if (next_change(core) <= now_)
        slots.acknowledged = true;
      if (next_change(core) <= now_) {
        finished[1] = std::exchange(slots.running, -1);
        slots.acknowledged = false;
      }
      for (const int dispatch : finished)
        if (dispatch >= 0) co_await finish(dispatch);
    }
    end_phase();
  }

  Routine finish(int dispatch) {
    begin_phase(PhaseKind::Complete, costs_.complete_phase_us);
    ++phase_->items;
    dispatches_[dispatch].seen = now_;
    const int task = dispatches_[dispatch].task;
    now_ += costs_.complete_us;
    runtime_.profiler.finished(thread_, now_, dispatch);
    co_await catch_up();
    if (--runtime_.states[task].unseen_dispatches > 0) co_return;
    runtime_.run.tasks[task].last_dispatch = dispatch;
    runtime_.profiler.dump_tensors(thread_, now_, task, true);
    co_await complete(task);
  }

  Routine complete(int task) {
    co_await catch_up();
    runtime_.run.tasks[task].completed = now_;
    if (runtime_.lacking == RingResource::Links) runtime_.orchestrator->notify(now_);
    const std::vector<int> waiting = std::move(runtime_.states[task].waiting);
    for (const int consumer : waiting) {
      now_ += costs_.resolve_us;
      co_await catch_up();
      if (--runtime_.states[consumer].unfinished_producers == 0) runtime_.make_ready(consumer, now_, task);
    }
    unreleased_.push_back(task);
  }

  Routine complete_dummies() {
    begin_phase(PhaseKind::Dummy, 0);
    for (ReadyTasks& queue = runtime_.ready[TaskShape::Dummy]; !queue.empty(); ++phase_->items) {
      const int task = queue.front();
      queue.pop();
      now_ += costs_.pop_us + costs_.complete_us;
      co_await complete(task);
    }
    end_phase();
    co_await catch_up();
  }

  /// A batch waits to fill, unless the orchestrator has stopped.
  double wiring_due() const {
    if (runtime_.unwired.empty()) return kNever;
    const bool stopped = runtime_.lacking || runtime_.submitted == std::ssize(runtime_.states);
    return stopped || std::ssize(runtime_.unwired) >= costs_.wire_batch ? now_
                                                                        : wired_at_ + costs_.wire_backoff_us;
  }

  Routine wire() {
    begin_phase(PhaseKind::Wire, 0);
    phase_->items = static_cast<int>(std::min<int64_t>(std::ssize(runtime_.unwired), costs_.wire_batch));
    for (int i = 0; i < phase_->items; ++i) {
      now_ += costs_.wire_us;
      co_await catch_up();
      runtime_.link(runtime_.unwired.front(), now_);
      runtime_.unwired.pop_front();
    }
    wired_at_ = now_;
    end_phase();
    co_await catch_up();
  }

  Routine dispatch() {
    // While a task waits to start all its blocks together, no scheduler sends anything else.
    while (!runtime_.ready_together.empty() && claim_together()) co_await send();
    for (const bool behind_another : {false, true})
      for (const TaskShape shape : kShapesByPriority[thread_ % 2])
        if (may_dispatch(shape, behind_another) && claim(shape, behind_another)) co_await send();
    end_phase();
  }

  bool may_dispatch(TaskShape shape, bool behind_another) const {
    // A core's counters are read after each kernel, so the next one must not have begun.
    if (behind_another && runtime_.run.profiler.collectors[CollectorKind::Pmu]) return false;
    // Single cores are left alone while a mixed task waits, or its cluster might never come free.
    return runtime_.ready_together.empty() &&
           (shape == TaskShape::Mixed || runtime_.ready[TaskShape::Mixed].empty());
  }

  /// The cores, or for mixed tasks the clusters, that have room for a block.
  void find_places(TaskShape shape, bool behind_another, int thread) {
    places_.clear();
    const int first = shape == TaskShape::Vector ? runtime_.run.cube_cores : 0;
    const auto has_room = [&](int core) { return runtime_.slots[core].has_room(behind_another); };
    for (int place = first, end = first + places_for(runtime_.chip, shape); place < end; ++place) {
      if ((thread != kAnyThread && runtime_.run.thread_of_core[place] != thread) || !has_room(place))
        continue;
      if (shape != TaskShape::Mixed || std::ranges::all_of(runtime_.cores_of_cluster(place), has_room))
        places_.push_back(place);
    }
  }

  bool claim_together() {
    const int task = runtime_.ready_together.front();
    const RuntimeTask& group = runtime_.graph.tasks[task];
    find_places(group.shape(), false, kAnyThread);
    if (std::ssize(places_) < group.blocks) return false;
    runtime_.ready_together.pop_front();
    ++pops_;
    for (int block = 0; block < group.blocks; ++block) claim_block(task, places_[block]);
    runtime_.notify_schedulers(now_);
    return true;
  }

  bool claim(TaskShape shape, bool behind_another) {
    ReadyTasks& queue = runtime_.ready[shape];
    if (queue.empty()) return false;
    if (behind_another) {
      find_places(shape, false, kAnyThread);
      if (!places_.empty()) return false;
    }
    find_places(shape, behind_another, thread_);
    for (auto place = places_.begin(); place != places_.end() && !queue.empty();) {
      const int task = queue.front();
      if (behind_another && !runtime_.policy.may_wait_on_core(task)) break;
      queue.pop();
      ++pops_;
      const int blocks = runtime_.graph.tasks[task].blocks;
      const int& next_block = runtime_.states[task].next_block;
      while (next_block < blocks && place != places_.end()) claim_block(task, *place++);
      if (next_block < blocks) runtime_.enqueue(task, now_);
    }
    // The others may have held back for the sake of these cores.
    const auto has_tasks = [&](TaskShape other) { return !runtime_.ready[other].empty(); };
    if (!claimed_.empty() && std::ranges::any_of(kShapesByPriority[0], has_tasks))
      runtime_.notify_schedulers(now_);
    return !claimed_.empty();
  }

  void claim_block(int task, int place) {
    const RuntimeTask& claimed = runtime_.graph.tasks[task];
    const int block = runtime_.states[task].next_block++;
    for (int slot = 0; slot < std::ssize(claimed.kernels); ++slot) {
      if (claimed.kernels[slot] < 0) continue;
      const int core = claimed.shape() == TaskShape::Mixed ? runtime_.cores_of_cluster(place)[slot] : place;
      CoreSlots& slots = runtime_.slots[core];
      const uint32_t number = slots.latest < 0 ? 1 : dispatches_[slots.latest].number + 1;
      dispatches_.push_back({task, block, core, slot, number, slots.latest});
      slots.latest = (slots.running < 0 ? slots.running : slots.pending) =
          static_cast<int>(dispatches_.size()) - 1;
      claimed_.push_back(slots.latest);
    }
  }

  /// Writes the payloads of a batch, and then all its registers.
  Routine send() {
    begin_phase(PhaseKind::Dispatch, 0);
    phase_->pops += pops_;
    phase_->items += static_cast<int>(claimed_.size());
    now_ +=
        std::exchange(pops_, 0) * costs_.pop_us + static_cast<double>(claimed_.size()) * costs_.payload_us;
    now_ += costs_.write_barrier_us;
    int previous = -1;
    for (const int dispatch : claimed_) {
      const int task = dispatches_[dispatch].task;
      if (std::exchange(previous, task) != task && dispatches_[dispatch].block == 0)
        runtime_.profiler.dump_tensors(thread_, now_, task, false);
    }
    co_await catch_up();
    for (const int dispatch : claimed_) runtime_.cores.send(dispatch, now_);
    claimed_.clear();
  }

  Routine release() {
    begin_phase(PhaseKind::Release, 0);
    phase_->items = static_cast<int>(unreleased_.size());
    now_ += phase_->items * costs_.release_us;
    co_await catch_up();
    for (const int task : unreleased_) {
      // A producer without holders was consumed before this task came, and so was not held by it.
      for (const int producer : runtime_.links.producers(task))
        if (runtime_.states[producer].holders > 0) runtime_.release(producer, now_);
      runtime_.release(task, now_);
    }
    unreleased_.clear();
    end_phase();
  }

  void begin_phase(PhaseKind kind, double cost_us) {
    if (phase_) return;
    phase_ = {.kind = kind, .thread = thread_, .loop = loop_, .start = now_};
    now_ += cost_us;
    worked_ = true;
  }

  void end_phase() {
    if (!phase_) return;
    phase_->end = now_;
    runtime_.run.phases.push_back(*phase_);
    phase_.reset();
    runtime_.profiler.phase_ended(thread_, now_, runtime_.run.phases.size() - 1);
  }

  AicpuRuntime& runtime_;
  const AicpuParameters& costs_;
  std::vector<CoreDispatch>& dispatches_;
  int thread_;
  int polls_;  ///< In one loop.
  bool wires_;
  std::vector<int> cores_;

  uint32_t loop_ = 0;
  bool worked_ = false;  ///< In this pass.
  double wired_at_ = 0;
  std::optional<SchedulerPhase> phase_;
  std::vector<int> places_;
  std::vector<int> claimed_;  ///< Dispatches that are not yet sent,
  int pops_ = 0;              ///< and the tasks that they are of.
  std::vector<int> unreleased_;
};

}  // namespace

std::unique_ptr<AicpuThread> make_scheduler(AicpuRuntime& runtime, int thread) {
  return std::make_unique<Scheduler>(runtime, thread);
}

}  // namespace ptolab
