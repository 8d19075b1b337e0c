// A core's work: what each instruction costs, what it depends on, and when it starts and ends.
#include <algorithm>
#include <numeric>
#include <utility>

#include "sim/timing/core.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// Separate L0C regions under unit flags that are remembered.
constexpr size_t kMostUnitFlagUses = 64;

}  // namespace

void Core::add_task(const Instruction& instruction, Pipe pipe, Entry& entry) {
  PipeState& state = pipes_[pipe];
  Models& models = uncore_.models;
  const Work& work = instruction.work;
  if (listener_) listener_->issued({number_, pipe}, work);
  Task& task = state.tasks[state.tasks_issued];
  task.unresolved = 0;
  task.linked = entry.is_transfer = false;
  if (is_idle(work)) {
    task.cost = {};
  } else if (pipe == Pipe::S) {
    task.cost = {.busy = models.scalar->cycles(work, number_)};
    if (work.global_use != GlobalUse::None)
      state.usage.stalled[Stall::ScalarMiss] +=
          std::max(0.0, task.cost.busy - uncore_.chip.scalar.access_cycles);
  } else if (work.global_use != GlobalUse::None) {
    if (state.transfers.size() == 0) state.transfers.reserve(state.depth);
    task.cost = {.busy = (state.transfers[state.tasks_issued] = models.dma->plan_transfer(work)).port_cycles};
    task.loads_l1 = work.global_use == GlobalUse::Read && work.destination.space == Space::L1;
    entry.is_transfer = true;
  } else {
    // Built in place: a copy would read in wide loads what the model has just written in narrow stores.
    new (&task.cost) Cost(pipe == Pipe::V   ? models.vector->cost(work)
                          : pipe == Pipe::M ? models.cube->cost(work)
                                            : models.dma->move_on_chip(work));
  }
  require_duration(task.cost.busy);
  require_duration(task.cost.latency);
  if (task.cost.issues > 1) spend_scalar((task.cost.issues - 1) * issue_cycles_);
  if (std::reduce(instruction.producers.begin(), instruction.producers.end(), 0U, std::bit_or()) != 0)
    link_producers(instruction, pipe, task);
  if (work.unit_flag != UnitFlag::Off) link_unit_flags(work, pipe, task);
  ++state.tasks_issued;
}

void Core::link_producers(const Instruction& instruction, Pipe pipe, Task& task) {
  const Chip& chip = uncore_.chip;
  const Work& work = instruction.work;
  for (Pipe producer : kPipes) {
    if (instruction.producers[producer] == 0) continue;
    // Hardware orders large multiplies by itself, without waiting for the latency.
    if (producer == Pipe::M && pipe == Pipe::M &&
        ceil_div(work.destination.rows, chip.cube.box_side) *
                ceil_div(work.destination.cols, chip.cube.box_side) >=
            chip.matmul_in_order_boxes)
      continue;
    link(producer, {tasks_before_block_[producer] + instruction.producers[producer] - 1, &task, pipe, false});
  }
}

void Core::link_unit_flags(const Work& work, Pipe pipe, Task& task) {
  const bool writes = pipe == Pipe::M;
  if (!writes && pipe != Pipe::FIX) return;
  const Region region = (writes ? work.destination : work.sources[0]).region();
  const bool trails = uncore_.chip.effects[Effect::UnitFlagOverlap];
  // Each partner is waited for once: later tasks of this pipe come after this one anyway.
  std::erase_if(writes ? l0c_readers_ : l0c_writers_, [&](const UnitFlagUse& use) {
    if (use.region.begin >= region.end() || region.begin >= use.region.end()) return false;
    link(writes ? Pipe::FIX : Pipe::M, {use.task, &task, pipe, trails});
    return true;
  });
  std::vector<UnitFlagUse>& own = writes ? l0c_writers_ : l0c_readers_;
  std::erase_if(own, [&](const UnitFlagUse& use) { return use.region == region; });
  if (own.size() == kMostUnitFlagUses) own.erase(own.begin());
  own.push_back({region, pipes_[pipe].tasks_issued});
}

void Core::link(Pipe from, const Link& link) {
  Task& task = *link.task;
  if (!std::exchange(task.linked, true)) task.produced = task.trail_start = task.trail_end = {};
  PipeState& producer = pipes_[from];
  if (link.number >= producer.tasks_finished) {
    producer.links.push_back(link);
    ++task.unresolved;
  } else if (producer.tasks_finished - link.number <= producer.outcomes.size() &&
             producer.outcomes[link.number].done.time > pipes_[Pipe::S].free.time) {
    resolve(link, producer.outcomes[link.number]);
  }
}

bool Core::start_task(Pipe pipe, Entry& entry) {
  PipeState& state = pipes_[pipe];
  const Task& task = state.tasks[state.tasks_finished];
  if (task.unresolved > 0) return false;
  if (task.linked) stall(pipe, entry.site, Stall::Producer, task.produced);
  entry.left = state.free;
  if (task.linked && task.trail_start.time > state.free.time) {
    // The instruction is in flight while it waits for its first block of L0C.
    state.usage.busy += std::max(0.0, task.trail_start.time - completion(pipe).time);
    stall(pipe, entry.site, Stall::UnitFlag, task.trail_start);
  }
  if (entry.is_transfer) {
    state.transferring = true;
    if (uncore_.models.on_transfer) uncore_.models.on_transfer(state.transfers[state.tasks_finished]);
    uncore_.memory.request({number_, pipe}, state.transfers[state.tasks_finished], state.free.time);
    return false;
  }
  double conflicts = 0;
  if (const PipeState& loader = pipes_[Pipe::MTE2]; pipe == Pipe::MTE1 && loader.transferring &&
                                                    loader.free.time <= state.free.time &&
                                                    loader.tasks[loader.tasks_finished].loads_l1) {
    conflicts = task.cost.busy * l1_read_conflict_share_;
    state.usage.stalled[Stall::BankConflict] += conflicts;
  }
  finish_task(pipe, entry.site, state.free.time + task.cost.busy + conflicts, task.cost.latency);
  return true;
}

void Core::finish_transfer(const MemorySystem::Served& served) {
  const Pipe pipe = served.pipe.pipe;
  PipeState& state = pipes_[pipe];
  const Task& task = state.tasks[state.tasks_finished];
  const Service& service = served.service;
  const double start = state.free.time;
  const double alone = start + std::max(task.cost.busy, service.cycles);
  const double port =
      start + task.cost.busy + (task.loads_l1 ? l1_conflict_cycles(start, task.cost.busy) : 0);
  const double unshared = std::max(alone, port);
  const double end = std::max(unshared, served.time);
  state.usage.stalled[Stall::BankConflict] += unshared - alone;
  blame_memory(pipe, service, alone - start - task.cost.busy, end - unshared);
  if (listener_)
    listener_->transferred(start, end,
                           static_cast<double>(state.transfers[state.tasks_finished].global.bytes()),
                           service.hbm_bytes);

  finish_task(pipe, state.entries[state.entries_left++].site, end, service.latency);
  state.transferring = false;
  mark_runnable(pipe);
}

/// Shares out what a transfer was `held` beyond its port's time by its latency, and then `waited` for
/// bandwidth.
void Core::blame_memory(Pipe pipe, const Service& service, double held, double waited) {
  PipeState& state = pipes_[pipe];
  auto& stalled = state.usage.stalled;
  if (service.latency > 0) {
    // Back to back, one transfer's latency hides behind the next.
    const double exposed =
        std::max(0.0, 1 - std::max(0.0, state.done.time - state.free.time) / service.latency);
    stalled[Stall::LoadedLatency] +=
        service.queued_latency * (exposed + std::max(held, 0.0) / service.latency);
    // Short or misaligned rows take more requests than their bytes need.
    const Transfer& transfer = state.transfers[state.tasks_finished];
    const double needed =
        static_cast<double>(transfer.global.bytes()) / static_cast<double>(uncore_.chip.dma.request_bytes);
    if (transfer.requests > needed)
      stalled[Stall::HbmPattern] += std::max(held, 0.0) * (1 - service.queued_latency / service.latency) *
                                    (1 - needed / transfer.requests);
    stalled[Stall::ScatteredRows] += service.scattered_latency * exposed;
  }
  const double per_cycle = service.hbm_cycles > service.l2_cycles ? waited / service.hbm_cycles : 0;
  stalled[Stall::WriteBack] += per_cycle * service.write_back_cycles;
  stalled[Stall::HbmPattern] += per_cycle * service.pattern_cycles;
  stalled[Stall::Bandwidth] +=
      std::max(0.0, waited - per_cycle * (service.write_back_cycles + service.pattern_cycles));
}

double Core::l1_conflict_cycles(double start, double port_cycles) const {
  const double share = uncore_.chip.when(Effect::L1Conflicts, uncore_.chip.dma.l1_conflict_share);
  const PipeState& mover = pipes_[Pipe::MTE1];
  const uint64_t oldest =
      mover.tasks_finished - std::min<uint64_t>(mover.tasks_finished, mover.outcomes.size());
  uint64_t number = mover.tasks_finished;
  while (number > oldest && mover.outcomes[number - 1].end.time > start) --number;

  double lost = 0;
  for (; number < mover.tasks_finished; ++number) {
    const Outcome& move = mover.outcomes[number];
    const double from = std::max(start, move.start.time);
    const double left = start + port_cycles + lost - from;
    if (left <= 0) break;
    lost += share * std::min(move.end.time - from, left / (1 - share));
  }
  return lost;
}

void Core::finish_task(Pipe pipe, const Site* site, double end, double latency) {
  PipeState& state = pipes_[pipe];
  const Task& task = state.tasks[state.tasks_finished];
  const TimeAndCause start{state.free.time, state.free.step};
  const bool held_back = task.linked && task.trail_end.time > end;
  if (held_back) {
    state.usage.stalled[Stall::UnitFlag] += task.trail_end.time - end;
    end = task.trail_end.time;
  }
  const double done = end + latency;
  state.usage.busy += std::max(0.0, done - std::max(start.time, state.done.time));
  state.usage.cost += task.cost.busy;
  state.usage.peak += task.cost.peak;
  state.usage.stalled[Stall::BankConflict] += task.cost.conflicts;
  state.usage.stalled[Stall::VectorDependence] += task.cost.dependences;

  const uint32_t step = uncore_.path.add_step(held_back ? task.trail_end : start, site, done);
  state.free = {end, step};
  state.done.delay_to({done, step});
  if (listener_) listener_->worked({number_, pipe}, site, start.time, end, done);

  const uint64_t number = state.tasks_finished++;
  Outcome& outcome = state.outcomes[number];
  outcome.start = start;
  outcome.end = state.free;
  outcome.done = state.done;
  if (state.links.empty()) return;
  std::erase_if(state.links, [&](const Link& link) {
    if (link.number != number) return false;
    resolve(link, outcome);
    if (--link.task->unresolved == 0) mark_runnable(link.pipe);
    return true;
  });
}

void Core::resolve(const Link& link, const Outcome& outcome) {
  if (!link.trails) return link.task->produced.delay_to(outcome.done);
  link.task->trail_start.delay_to(outcome.start);
  // A copy needs the last block complete; a multiply only needs it read.
  link.task->trail_end.delay_to(link.pipe == Pipe::FIX ? outcome.done : outcome.end);
}

}  // namespace ptolab
