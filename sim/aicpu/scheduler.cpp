// A scheduler thread: it polls its own cores one after another, then fills them from the shared queues.
#include <cmath>

#include "sim/aicpu/batch.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

/// For even and odd threads.
constexpr std::array kShapesByPriority{std::array{TaskShape::Mixed, TaskShape::Cube, TaskShape::Vector},
                                       std::array{TaskShape::Mixed, TaskShape::Vector, TaskShape::Cube}};
/// Finished tasks are released when there is nothing else to do, or when so many have gathered.
constexpr size_t kMostUnreleased = 256;

class Scheduler final : public AicpuThread {
 public:
  Scheduler(AicpuRuntime& runtime, int thread)
      : AicpuThread(runtime.simulation, "scheduler" + std::to_string(thread), 2 + thread,
                    runtime.chip.clock_mhz),
        runtime_(runtime),
        costs_(runtime.costs),
        dispatches_(runtime.run.dispatches),
        early_(runtime.early),
        batch_(runtime, thread),
        thread_(thread),
        polls_(runtime.run.version == RuntimeVersion::June ? 2 : 1),
        wires_(thread == 0 && runtime.run.version == RuntimeVersion::June),
        most_kept_(runtime.run.version == RuntimeVersion::June ? runtime.costs.kept_ready_tasks : 0) {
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
        if (!runtime_.ready.of_shape[TaskShape::Dummy].empty()) co_await complete_dummies();
        for (std::vector<int>& tasks : kept_)
          for (const int task : std::exchange(tasks, {})) runtime_.share(task, now_);
        co_await dispatch(false);
        if (early_.enabled()) co_await catch_up();
        if (early_.enabled() && !runtime_.ready.any_for_cores()) co_await dispatch(true);
      }
      if (polls_ > 1) co_await poll();
      if (unreleased_.size() >= (worked_ ? kMostUnreleased : 1)) co_await release();
      if (worked_ || too_early) continue;

      // Loops that can find nothing are skipped whole, so the others keep their times.
      double period = costs_.loop_us;
      for (const int core : cores_) {
        if (!is_polled(core)) continue;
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

  bool awaits_doorbell(int dispatch) const {
    return dispatches_[dispatch].early && dispatches_[dispatch].rung == kNever;
  }

  bool is_polled(int core) const {
    const int running = runtime_.slots[core].running;
    return running >= 0 && !awaits_doorbell(running);
  }

  /// When a busy core's COND register first shows something that the scheduler acts on. The register keeps
  /// only its last value, so with a task pending the running one's end is inferred from the other's start,
  /// unless that one waits for a doorbell, which may depend on this very end.
  double next_change(int core) const {
    const CoreSlots& slots = runtime_.slots[core];
    if (slots.pending >= 0 && awaits_doorbell(slots.pending))
      return dispatches_[slots.running].end + costs_.to_aicpu_us;
    const CoreDispatch& latest = dispatches_[slots.latest];
    return (slots.pending < 0 && slots.acknowledged ? latest.end : latest.start) + costs_.to_aicpu_us;
  }

  Routine poll() {
    phase_start_ = now_;
    now_ += costs_.loop_us;
    for (const int core : cores_) {
      CoreSlots& slots = runtime_.slots[core];
      if (!is_polled(core)) continue;
      now_ += costs_.register_read_us + costs_.poll_us;
      if (next_change(core) > now_ && next_change(core) != kNever) continue;
      co_await catch_up();
      std::array<int, 2> finished{-1, -1};
      if (next_change(core) <= now_) {
        if (slots.pending >= 0) finished[0] = std::exchange(slots.running, std::exchange(slots.pending, -1));
        slots.acknowledged = !awaits_doorbell(slots.running);
      }
      if (next_change(core) <= now_) {
        finished[1] = std::exchange(slots.running, -1);
        slots.acknowledged = false;
      }
      for (const int dispatch : finished)
        if (dispatch >= 0) co_await finish(dispatch);
      if (finished[0] < 0 || slots.running < 0 || !awaits_doorbell(slots.running)) continue;
      // This may be the last core that a task whose blocks start together has waited for.
      co_await catch_up();
      early_.ring(dispatches_[slots.running].task, now_);
      early_.announce(dispatches_[slots.running].task, now_);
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
    now_ += costs_.complete_task_us;
    co_await catch_up();
    runtime_.run.tasks[task].completed = now_;
    if (runtime_.lacking == RingResource::Links) runtime_.orchestrator->notify(now_);
    const std::vector<int> waiting = std::move(runtime_.states[task].waiting);
    for (const int consumer : waiting) {
      now_ += costs_.resolve_us;
      co_await catch_up();
      if (--runtime_.states[consumer].unfinished_producers > 0) continue;
      now_ += costs_.ready_us;
      co_await catch_up();
      runtime_.make_ready(consumer, now_, task);
      const TaskShape shape = runtime_.graph.tasks[consumer].shape();
      if (shape != TaskShape::Dummy && std::ssize(kept_[shape]) < most_kept_)
        kept_[shape].push_back(consumer);
      else
        runtime_.share(consumer, now_);
      if (early_.enabled()) early_.ring(consumer, now_);
    }
    // Only now, so that no doorbell waits for this.
    if (early_.enabled())
      for (const int consumer : waiting) early_.announce(consumer, now_);
    unreleased_.push_back(task);
  }

  Routine complete_dummies() {
    begin_phase(PhaseKind::Dummy, 0);
    for (ReadyTasks& queue = runtime_.ready.of_shape[TaskShape::Dummy]; !queue.empty(); ++phase_->items) {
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
      now_ += costs_.wire_us + runtime_.link_us(runtime_.unwired.front());
      co_await catch_up();
      runtime_.link(runtime_.unwired.front(), now_);
      runtime_.unwired.pop_front();
    }
    wired_at_ = now_;
    end_phase();
    co_await catch_up();
  }

  /// From the ready queues, or if `early` from the candidates for early dispatch.
  Routine dispatch(bool early) {
    while (batch_.claim_together(early, now_)) co_await send(early);
    for (const bool behind_another : {false, true})
      for (const TaskShape shape : kShapesByPriority[thread_ % 2])
        if (batch_.claim(shape, behind_another, early, now_)) co_await send(early);
    end_phase();
  }

  /// Writes the payloads of a batch, and then all its registers.
  Routine send(bool early) {
    begin_phase(early ? PhaseKind::EarlyDispatch : PhaseKind::Dispatch, 0);
    phase_->pops += batch_.pops;
    phase_->items += static_cast<int>(batch_.dispatches.size());
    now_ += batch_.pops * costs_.pop_us + static_cast<double>(batch_.dispatches.size()) * costs_.payload_us;
    now_ += costs_.write_barrier_us;
    int previous = -1;
    for (const int number : batch_.dispatches) {
      const CoreDispatch& block = dispatches_[number];
      if (block.previous < 0) now_ += costs_.first_payload_us;
      // A core that waits for its doorbell fetches the arguments itself.
      if (!early)
        now_ += costs_.argument_us * static_cast<double>(runtime_.graph.tasks[block.task].arguments.size());
      if (std::exchange(previous, block.task) != block.task && block.block == 0)
        runtime_.profiler.dump_tensors(thread_, now_, block.task, false);
    }
    co_await catch_up();
    const double stamp = now_;
    const double load = runtime_.cores.load(now_);
    for (const int number : batch_.dispatches) {
      now_ += costs_.register_write_us + (dispatches_[number].previous < 0 ? costs_.first_write_us : 0);
      dispatches_[number].sent = stamp;
      runtime_.cores.send(number, now_, load);
    }
    if (early_.enabled()) {
      co_await catch_up();
      for (const int number : batch_.dispatches) early_.sent(number);
      // A task may have become ready while it was being staged.
      for (const int number : batch_.dispatches) early_.ring(dispatches_[number].task, now_);
      for (const int number : batch_.dispatches) early_.announce(dispatches_[number].task, now_);
    }
    batch_.clear();
    now_ += costs_.after_batch_us;
    co_await catch_up();
  }

  Routine release() {
    phase_start_ = now_;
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
    phase_ = {.kind = kind, .thread = thread_, .loop = loop_, .start = phase_start_};
    now_ += cost_us;
    worked_ = true;
  }

  void end_phase() {
    if (!phase_) return;
    phase_->end = phase_start_ = now_;
    runtime_.run.phases.push_back(*phase_);
    phase_.reset();
    runtime_.profiler.phase_ended(thread_, now_, runtime_.run.phases.size() - 1);
  }

  AicpuRuntime& runtime_;
  const AicpuParameters& costs_;
  std::vector<CoreDispatch>& dispatches_;
  EarlyDispatch& early_;
  Batch batch_;
  int thread_;
  int polls_;  ///< In one loop.
  bool wires_;
  int most_kept_;
  std::vector<int> cores_;

  uint32_t loop_ = 0;
  bool worked_ = false;  ///< In this pass.
  double wired_at_ = 0;
  std::optional<SchedulerPhase> phase_;
  double phase_start_ = 0;  ///< As in the runtime's records, a phase takes in the polling that led to it.
  /// Tasks that this thread made ready, and that the others see only once it comes to dispatch.
  EnumArray<TaskShape, std::vector<int>, 4> kept_;
  std::vector<int> unreleased_;
};

}  // namespace

std::unique_ptr<AicpuThread> make_scheduler(AicpuRuntime& runtime, int thread) {
  return std::make_unique<Scheduler>(runtime, thread);
}

}  // namespace ptolab
