// A core's life: its blocks, and what it reports.
#include "sim/timing/core.h"

#include <fmt/core.h>

namespace ptolab {
namespace {

/// The depth of a queue whose limit is switched off.
constexpr uint64_t kDeepestQueue = 4096;

std::string_view senders_of(SignalScope scope, CoreKind receiver) {
  switch (scope) {
    case SignalScope::SameKind: return "every core of its kind";
    case SignalScope::VectorPair: return "the vector cores of its block";
    case SignalScope::Grid: return "every core";
    default:
      return receiver == CoreKind::Cube ? "the vector cores of its block" : "the cube core of its block";
  }
}

}  // namespace

Core::Core(Uncore& uncore, int number)
    : uncore_(uncore),
      number_(number),
      issue_cycles_(uncore.chip.when(Effect::ScalarIssue, uncore.chip.scalar.issue_cycles)),
      flag_latency_(uncore.chip.when(Effect::SyncLatency, uncore.chip.flag_latency)),
      l1_read_conflict_share_(uncore.chip.when(Effect::L1Conflicts, uncore.chip.dma.l1_read_conflict_share)) {
}

void Core::start_block(CoreId share, std::unique_ptr<InstructionStream> stream, Signals& signals,
                       TimeAndCause start, int together) {
  together_ = together;
  signals_ = &signals;
  share_ = share;
  stream_ = std::move(stream);
  stream_ended_ = false;
  block_start_ = start.time;
  for (Pipe pipe : kPipes) {
    pipes_[pipe].depth = pipe == Pipe::S ? 1
                         : uncore_.chip.effects[Effect::QueueLimit]
                             ? uncore_.chip.depth_of_queue(share.kind, pipe)
                             : kDeepestQueue;
    pipes_[pipe].free = pipes_[pipe].done = start;
    tasks_before_block_[pipe] = pipes_[pipe].tasks_issued;
  }
  flags_.fill({});
  surplus_sets_.clear();
  tokens_.clear();
  if (listener_) listener_->block_started(number_, share, start.time);
}

std::vector<Core::Wait> Core::waits() const {
  std::vector<Wait> waits;
  for (Pipe pipe : kPipes) {
    const PipeState& state = pipes_[pipe];
    if (state.idle()) continue;
    const Entry& entry = state.entries[state.entries_left];
    const bool for_token = entry.kind == InstructionKind::GetBuffer;
    if (entry.kind != InstructionKind::WaitFlag && entry.kind != InstructionKind::CrossWait && !for_token)
      continue;
    const std::string what =
        for_token ? fmt::format("buffer token {}", BufferTicket::of(entry.id).token)
        : entry.kind == InstructionKind::WaitFlag
            ? fmt::format("flag {} -> {}, id {}", kPipeNames[entry.peer], kPipeNames[pipe], entry.id)
            : fmt::format("signal {} from {}", entry.id, senders_of(entry.scope, share_.kind));
    const Location where = entry.site ? entry.site->where : Location{};
    const std::string subblock = share_.kind == CoreKind::Vector ? fmt::format(" {}", share_.subblock) : "";
    waits.push_back({fmt::format("{} of {} core{} of block {} waits at {} for {}", kPipeNames[pipe],
                                 kCoreKindNames[share_.kind], subblock, share_.block, line_name(where), what),
                     where});
  }
  return waits;
}

CoreUsage Core::usage() const {
  CoreUsage usage{.count = 1, .cycles = active_cycles_};
  for (Pipe pipe : kPipes) usage.pipes[pipe] = pipes_[pipe].usage;
  return usage;
}

void Core::for_each_stamp(const StampVisitor& visit) {
  // What lies before the clock of issue cannot delay an instruction that is yet to be issued.
  const double issue = pipes_[Pipe::S].free.time;
  for (PipeState& state : pipes_) {
    visit(state.free);
    visit(state.done);
    for (uint64_t number = state.entries_left; number < state.entries_issued; ++number)
      visit(state.entries[number].issued);
    for (Entry& entry : state.entries)
      if (entry.left.time > issue) visit(entry.left);
    for (uint64_t number = state.tasks_finished; number < state.tasks_issued; ++number) {
      Task& task = state.tasks[number];
      if (!task.linked) continue;
      for (TimeAndCause* stamp : {&task.produced, &task.trail_start, &task.trail_end}) visit(*stamp);
    }
    for (Outcome& outcome : state.outcomes)
      if (outcome.done.time > issue)
        for (TimeAndCause* stamp : {&outcome.start, &outcome.end, &outcome.done}) visit(*stamp);
  }
  for (Flag& flag : flags_)
    if (flag.count > 0) visit(flag.oldest);
  for (Token& token : tokens_) visit(token.free);
  for (auto& [flag, sets] : surplus_sets_)
    for (TimeAndCause& stamp : sets) visit(stamp);
}

}  // namespace ptolab
