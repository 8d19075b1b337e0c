// A core's pipes: each works through its queue in order.
#include <algorithm>

#include "sim/timing/core.h"
#include "support/error.h"

namespace ptolab {
namespace {

size_t flag_index(Pipe from, Pipe to, int id, const Site* site) {
  if (id < 0 || id >= kEventIds || from == Pipe::All || to == Pipe::All)
    fail_at({site ? site->line : 0, 1}, "no flag {} -> {} with id {}; ids go from 0 to {}", kPipeNames[from],
            kPipeNames[to], id, kEventIds - 1);
  return (static_cast<size_t>(from) * kPipeCount + static_cast<size_t>(to)) * kEventIds + id;
}

}  // namespace

void Core::drain(Pipe pipe) {
  PipeState& state = pipes_[pipe];
  while (!state.idle() && !state.transferring) {
    Entry& entry = state.entries[state.entries_left];
    if (entry.issued.time > state.free.time)
      state.free = uncore_.path.extend(entry.issued, &CriticalPath::kIssue, entry.issued.time);
    if (!execute(pipe, entry)) return;
    ++state.entries_left;
  }
}

bool Core::execute(Pipe pipe, Entry& entry) {
  PipeState& state = pipes_[pipe];
  switch (entry.kind) {
    case InstructionKind::Work: return start_task(pipe, entry);
    case InstructionKind::SetFlag: set_flag(pipe, entry); break;
    case InstructionKind::WaitFlag:
      if (!take_flag(pipe, entry)) return false;
      break;
    case InstructionKind::Barrier:
      state.usage.stalled[Stall::Barrier] += std::max(0.0, state.done.time - state.free.time);
      state.free.delay_to(state.done);
      break;
    case InstructionKind::CrossSet: {
      const Stamp sent = completion(pipe);
      const double arrival = sent.time + uncore_.chip.when(Effect::SyncLatency, uncore_.chip.signal_latency);
      for (int core :
           uncore_.signals.set(share_, entry.scope, entry.id, uncore_.path.extend(sent, entry.site, arrival)))
        uncore_.wake(core);
      break;
    }
    case InstructionKind::CrossWait: {
      const std::optional<Stamp> arrival = uncore_.signals.take(share_, number_, entry.scope, entry.id);
      if (!arrival) return false;
      stall(pipe, entry.site, Stall::Signal, *arrival);
      break;
    }
  }
  entry.left = state.free;
  return true;
}

Stamp Core::completion(Pipe pipe) const {
  const PipeState& state = pipes_[pipe];
  return state.free.time > state.done.time ? state.free : state.done;
}

void Core::stall(Pipe pipe, const Site* site, Stall cause, const Stamp& until) {
  PipeState& state = pipes_[pipe];
  if (until.time <= state.free.time) return;
  // While earlier work is still in flight, the pipe counts as busy.
  state.usage.stalled[cause] += std::max(0.0, until.time - std::max(state.free.time, state.done.time));
  if (uncore_.listener) uncore_.listener->stalled({number_, pipe}, site, cause, state.free.time, until.time);
  state.free = until;
}

void Core::set_flag(Pipe pipe, const Entry& entry) {
  Flag& flag = flags_[flag_index(pipe, entry.peer, entry.id, entry.site)];
  Stamp raised = completion(pipe);
  raised.time += flag_latency_;
  if (flag.count++ == 0) {
    flag.oldest = raised;
  } else {
    if (flag.count > kMostPendingSets)
      fail_at({entry.site ? entry.site->line : 0, 1}, "this flag is set {} times without a wait",
              kMostPendingSets);
    surplus_sets_[&flag].push_back(raised);
  }
  if (!pipes_[entry.peer].idle()) mark_runnable(entry.peer);
  if (uncore_.listener) uncore_.listener->flag_set({number_, pipe}, entry.peer, entry.id);
}

bool Core::take_flag(Pipe pipe, const Entry& entry) {
  Flag& flag = flags_[flag_index(entry.peer, pipe, entry.id, entry.site)];
  if (flag.count == 0) return false;
  stall(pipe, entry.site, flag_stall(entry.peer), flag.oldest);
  if (--flag.count > 0) {
    std::deque<Stamp>& surplus = surplus_sets_[&flag];
    flag.oldest = surplus.front();
    surplus.pop_front();
  }
  if (uncore_.listener) uncore_.listener->flag_taken({number_, pipe}, entry.peer, entry.id);
  return true;
}

bool Core::start_task(Pipe pipe, Entry& entry) {
  PipeState& state = pipes_[pipe];
  const Task& task = state.tasks[state.tasks_finished];
  if (task.unresolved > 0) return false;
  stall(pipe, entry.site, Stall::Producer, task.produced);
  entry.left = state.free;
  if (task.trail_start.time > state.free.time) {
    // The instruction is in flight while it waits for its first block of L0C.
    state.usage.busy += std::max(0.0, task.trail_start.time - completion(pipe).time);
    stall(pipe, entry.site, Stall::UnitFlag, task.trail_start);
  }
  if (entry.is_transfer) {
    state.transferring = true;
    uncore_.memory.request({number_, pipe}, state.transfers[state.tasks_finished], state.free.time);
    return false;
  }
  finish_task(pipe, entry.site, state.free.time + task.cost.busy, task.cost.latency);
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
  state.usage.stalled[Stall::Bandwidth] += end - unshared;
  if (uncore_.listener)
    uncore_.listener->transferred(start, end,
                                  static_cast<double>(state.transfers[state.tasks_finished].global.bytes()),
                                  service.hbm_bytes);

  finish_task(pipe, state.entries[state.entries_left++].site, end, service.latency);
  state.transferring = false;
  mark_runnable(pipe);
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
  const Stamp start = state.free;
  const bool held_back = task.trail_end.time > end;
  if (held_back) {
    state.usage.stalled[Stall::UnitFlag] += task.trail_end.time - end;
    end = task.trail_end.time;
  }
  const double done = end + latency;
  state.usage.busy += std::max(0.0, done - std::max(start.time, state.done.time));
  state.usage.cost += task.cost.busy;
  state.usage.peak += task.cost.peak;
  state.usage.stalled[Stall::BankConflict] += task.cost.conflicts;

  state.free = uncore_.path.extend(held_back ? task.trail_end : start, site, end);
  if (done > state.done.time) state.done = uncore_.path.extend(state.free, site, done);
  if (uncore_.listener) uncore_.listener->worked({number_, pipe}, site, start.time, end, done);

  const uint64_t number = state.tasks_finished++;
  const Outcome& outcome = state.outcomes[number] = {start, state.free, state.done};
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
