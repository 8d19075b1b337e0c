// A core's order: issue into the queues, and the flags and barriers that hold them. Every instruction passes
// through advance(), so the steps it takes are inlined into it, and the rare ones are kept out.
#include <algorithm>
#include <bit>

#include "sim/timing/core.h"
#include "support/error.h"

namespace ptolab {
namespace {

/// Tasks further back than a full queue and this many more are taken as long complete.
constexpr uint64_t kExtraOutcomes = 32;

Location location_of(const Site* site) { return site ? site->where : Location{}; }

[[noreturn, gnu::cold]] void refuse_flag(const Instruction& instruction) {
  fail_at(location_of(instruction.site), "no flag between {} and {} with id {}; ids go from 0 to {}",
          kPipeNames[instruction.pipe], kPipeNames[instruction.peer], instruction.id, kEventIds - 1);
}

LibraryCall call_of(const Instruction& instruction) {
  if (instruction.kind == InstructionKind::CrossSet || instruction.kind == InstructionKind::CrossWait)
    return LibraryCall::Signal;
  if (instruction.kind != InstructionKind::Work || instruction.pipe == Pipe::S) return LibraryCall::None;
  if (instruction.pipe == Pipe::V) return LibraryCall::Vector;
  return instruction.work.global_use != GlobalUse::None ? LibraryCall::Transfer : LibraryCall::Cube;
}

size_t flag_index(Pipe from, Pipe to, int id) {
  return (static_cast<size_t>(from) * kPipeCount + static_cast<size_t>(to)) * kEventIds + id;
}

}  // namespace

[[gnu::always_inline]] inline void Core::set_flag(Pipe pipe, const Entry& entry) {
  Flag& flag = flags_[flag_index(pipe, entry.peer, entry.id)];
  const TimeAndCause& complete = completion(pipe);
  const TimeAndCause raised{complete.time + flag_latency_, complete.step};
  if (flag.count++ == 0)
    flag.oldest = raised;
  else
    keep_surplus_set(flag, raised, entry.site);
  if (flag.awaited) mark_runnable(entry.peer);
  if (listener_) listener_->flag_set({number_, pipe}, entry.peer, entry.id);
}

[[gnu::always_inline]] inline bool Core::take_flag(Pipe pipe, const Entry& entry) {
  Flag& flag = flags_[flag_index(entry.peer, pipe, entry.id)];
  flag.awaited = flag.count == 0;
  if (flag.awaited) return false;
  stall(pipe, entry.site, flag_stall(entry.peer), flag.oldest);
  if (--flag.count > 0) promote_surplus_set(flag);
  if (listener_) listener_->flag_taken({number_, pipe}, entry.peer, entry.id);
  return true;
}

[[gnu::always_inline]] inline void Core::drain(Pipe pipe) {
  PipeState& state = pipes_[pipe];
  for (; !state.idle(); ++state.entries_left) {
    Entry& entry = state.entries[state.entries_left];
    state.free.delay_to(entry.issued);
    if (entry.kind == InstructionKind::Work) {
      if (state.transferring || !start_task(pipe, entry)) return;
      continue;
    }
    if (entry.kind == InstructionKind::SetFlag)
      set_flag(pipe, entry);
    else if (!(entry.kind == InstructionKind::WaitFlag ? take_flag(pipe, entry)
                                                       : barrier_or_signal(pipe, entry)))
      return;
    entry.left = state.free;
  }
}

[[gnu::always_inline]] inline void Core::enqueue(const Instruction& instruction, Pipe pipe) {
  PipeState& state = pipes_[pipe];
  if (state.entries_issued >= state.depth) {
    stall(Pipe::S, instruction.site, Stall::QueueFull,
          state.entries[state.entries_issued - state.depth].left);
  } else if (state.entries_issued == 0) {
    state.entries.reserve(state.depth);
    state.tasks.reserve(state.depth);
    state.outcomes.reserve(state.depth + kExtraOutcomes);
  }

  runnable_ |= static_cast<unsigned>(state.idle()) << static_cast<int>(pipe);
  Entry& entry = state.entries[state.entries_issued++];
  entry.kind = instruction.kind;
  entry.peer = instruction.peer;
  entry.scope = instruction.scope;
  entry.id = instruction.id;
  entry.site = instruction.site;
  entry.issued = pipes_[Pipe::S].free;
  if (instruction.kind == InstructionKind::Work)
    add_task(instruction, pipe, entry);
  else if (instruction.kind <= InstructionKind::WaitFlag &&
           (static_cast<unsigned>(entry.id) >= kEventIds || entry.peer == Pipe::All))
    refuse_flag(instruction);
}

[[gnu::always_inline]] inline void Core::run_code(const Instruction& instruction) {
  const Site::Code code = instruction.site ? instruction.site->code : Site::Code{};
  PipeState& scalar = pipes_[Pipe::S];
  const IssueCost cost = uncore_.models.issue->issue(
      {code.program, code.offset, code.bytes, instruction.scalar_operations, instruction.float_operations,
       call_of(instruction), share_.kind, together_},
      number_, scalar.free.time);
  if (cost.fetch != 0 || cost.turn != 0) wait_for_code(instruction.site, cost);
  require_duration(cost.busy);
  spend_scalar(cost.busy);
  scalar.usage.stalled[Stall::LibraryCode] += cost.library;
}

void Core::wait_for_code(const Site* site, const IssueCost& cost) {
  for (const auto& [cause, cycles] : {std::pair{Stall::Fetch, cost.fetch}, {Stall::FetchTurn, cost.turn}}) {
    require_duration(cycles);
    const TimeAndCause& now = pipes_[Pipe::S].free;
    if (cycles > 0)
      stall(Pipe::S, site, cause,
            {now.time + cycles, uncore_.path.add_step(now, &CriticalPath::kFetch, now.time + cycles)});
  }
}

[[gnu::always_inline]] inline bool Core::issue_next() {
  if (!pipes_[Pipe::S].idle()) return false;
  if (!held_) {
    held_ = stream_ended_ ? nullptr : stream_->next();
    stream_ended_ = held_ == nullptr;
    if (stream_ended_) return false;
    run_code(*held_);
  }
  const Instruction& instruction = *held_;
  if (instruction.pipe == Pipe::All) {
    if (instruction.kind != InstructionKind::Barrier)
      fail_at(location_of(instruction.site), "only a barrier can be on PIPE_ALL");
    if (!wait_for_all_pipes(instruction.site)) return false;
  } else {
    const PipeState& state = pipes_[instruction.pipe];
    if (state.entries_issued - state.entries_left == state.depth) return false;
    enqueue(instruction, instruction.pipe);
  }
  held_ = nullptr;
  return true;
}

std::optional<TimeAndCause> Core::advance() {
  if (!stream_) return std::nullopt;
  // Issuing as far as it goes before draining keeps each loop's branches predictable.
  do {
    while (runnable_ != 0) {
      const auto pipe = static_cast<Pipe>(std::countr_zero(runnable_));
      runnable_ &= runnable_ - 1;
      drain(pipe);
    }
    if (uncore_.path.wants_compaction()) uncore_.compact_path();
    while (issue_next()) {
    }
  } while (runnable_ != 0);

  if (!stream_ended_ || !wait_for_all_pipes(nullptr)) return std::nullopt;
  stream_.reset();
  active_cycles_ += pipes_[Pipe::S].free.time - block_start_;
  return pipes_[Pipe::S].free;
}

bool Core::wait_for_all_pipes(const Site* site) {
  if (!std::ranges::all_of(pipes_, &PipeState::idle)) return false;
  TimeAndCause last;
  for (Pipe pipe : kPipes) last.delay_to(completion(pipe));
  if (site)
    stall(Pipe::S, site, Stall::Barrier, last);
  else
    pipes_[Pipe::S].free.delay_to(last);
  return true;
}

// A token is taken to pass between pipes as fast as a flag does.
bool Core::pass_token(Pipe pipe, const Entry& entry) {
  tokens_.resize(kBufferTokens);
  const BufferTicket ticket = BufferTicket::of(entry.id);
  Token& token = tokens_[ticket.token];
  if (entry.kind == InstructionKind::GetBuffer) {
    if (token.releases != ticket.place) return false;
    stall(pipe, entry.site, flag_stall(token.released_by), token.free);
    return true;
  }
  const TimeAndCause& complete = completion(pipe);
  ++token.releases;
  token.released_by = pipe;
  token.free = {complete.time + flag_latency_, complete.step};
  for (const Pipe other : kPipes)
    if (other != pipe) mark_runnable(other);
  return true;
}

bool Core::barrier_or_signal(Pipe pipe, const Entry& entry) {
  if (entry.kind >= InstructionKind::GetBuffer) return pass_token(pipe, entry);
  PipeState& state = pipes_[pipe];
  if (entry.kind == InstructionKind::Barrier) {
    state.usage.stalled[Stall::Barrier] += std::max(0.0, state.done.time - state.free.time);
    state.free.delay_to(state.done);
  } else if (entry.kind == InstructionKind::CrossSet) {
    const TimeAndCause& sent = completion(pipe);
    const double latency = uncore_.chip.when(Effect::SyncLatency,
                                             uncore_.chip.when(Effect::Signals, uncore_.chip.signal_latency));
    const TimeAndCause arrival{sent.time + latency,
                               uncore_.path.add_step(sent, entry.site, sent.time + latency)};
    for (int core : signals_->set(share_, entry.scope, entry.id, arrival)) uncore_.wake(core);
  } else {
    const std::optional<TimeAndCause> arrival = signals_->take(share_, number_, entry.scope, entry.id);
    if (!arrival) return false;
    stall(pipe, entry.site, Stall::Signal, *arrival);
  }
  return true;
}

void Core::keep_surplus_set(const Flag& flag, TimeAndCause raised, const Site* site) {
  if (flag.count > kMostPendingSets)
    fail_at(location_of(site), "this flag is set {} times without a wait", kMostPendingSets);
  surplus_sets_[&flag].push_back(raised);
}

void Core::promote_surplus_set(Flag& flag) {
  std::deque<TimeAndCause>& surplus = surplus_sets_[&flag];
  flag.oldest = surplus.front();
  surplus.pop_front();
}

}  // namespace ptolab
