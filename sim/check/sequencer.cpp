#include "sim/check/sequencer.h"

#include "compiler/ir/ops/synchronising_rules.h"
#include "sim/check/spans.h"

namespace ptolab {
namespace {

std::string flag_name(Pipe from, Pipe to, int id) {
  return fmt::format("flag {}->{} id {}", kPipeNames[from], kPipeNames[to], id);
}

/// The L0C bytes that an op with a unit flag fills or drains.
Region unit_region(const ExecutedOp& op) {
  return (op.pipe == Pipe::M ? op.work.destination : op.work.sources[0]).region();
}

}  // namespace

Sequencer::Sequencer(RunState& run, CoreId core, SignalBoard& signals, const Consumer& consumer,
                     bool in_order)
    : run_(run), number_(number_of(core)), signals_(signals), consumer_(consumer), in_order_(in_order) {}

bool Sequencer::stalled_on_queues() const {
  // The instruction that holds a pipe has left its queue, and the one that finds it full has not entered.
  return std::any_of(kPipes.begin(), kPipes.end(), [&](Pipe pipe) {
    const size_t room =
        pipe == Pipe::S ? 0 : run_.executable.chip.depth_of_queue(core_numbered(number_).kind, pipe) + 1;
    return queues_[pipe].size() > room;
  });
}

void Sequencer::issue(const ExecutedOp& op) {
  behind_signal_ = op.kind == InstructionKind::CrossWait || (behind_signal_ && waiting_ > 0);
  if (op.kind == InstructionKind::WaitFlag) --flag(op.peer, op.pipe, op.id).issued;
  if (op.kind == InstructionKind::SetFlag) {
    Flag& raised = flag(op.pipe, op.peer, op.id);
    raised.set_without_wait = ++raised.issued > 1;
  }
  std::deque<Queued>& queue = queues_[queue_of(op.pipe)];
  // Whatever the scalar unit has waited for is complete before anything that it issues later.
  if (!queue.empty() || !try_run(op, known_[Pipe::S])) {
    queue.push_back({op, known_[Pipe::S]});
    ++waiting_;
  } else if (waiting_ > 0) {
    advance();
  }
}

bool Sequencer::advance() {
  const size_t before = waiting_;
  for (size_t seen = 0; waiting_ > 0 && seen != waiting_;) {
    seen = waiting_;
    for (std::deque<Queued>& queue : queues_)
      for (; !queue.empty() && try_run(queue.front().op, queue.front().issued_with); queue.pop_front())
        --waiting_;
  }
  return waiting_ < before;
}

Clock Sequencer::drained(Pipe pipe) const {
  Clock clock = known_[pipe];
  clock.local[pipe] = started_[pipe];
  return clock;
}

bool Sequencer::try_run(const ExecutedOp& op, const Clock& issued_with) {
  scalar_has_waited_ |= queue_of(op.pipe) == Pipe::S && op.kind != InstructionKind::Work;
  if (op.pipe == Pipe::All) {
    if (waiting_ > queues_[Pipe::S].size()) return false;
    gather_everything(known_[Pipe::S]);
    return true;
  }
  Clock& known = known_[op.pipe];
  if (scalar_has_waited_) known.merge(issued_with);
  switch (op.kind) {
    case InstructionKind::Work: return try_work(op);
    case InstructionKind::SetFlag: set_flag(op); return true;
    case InstructionKind::WaitFlag: {
      Flag& awaited = flag(op.peer, op.pipe, op.id);
      if (awaited.pending == 0) return false;
      known.merge(awaited.known);
      awaited.cleared_at = op.site;
      // S is left out: it issues nothing until its wait is over.
      if (op.pipe != Pipe::S) awaited.cleared_time = ++started_[op.pipe];
      if (--awaited.pending > 0) {
        awaited.known = awaited.overtaking.front();
        awaited.overtaking.erase(awaited.overtaking.begin());
      }
      return true;
    }
    case InstructionKind::Barrier:
      if (op.pipe != Pipe::S) known.local[op.pipe] = started_[op.pipe];
      return true;
    case InstructionKind::CrossSet:
      if (in_order_) gather_everything(known);
      // A FIFO's credits keep its signals in bounds. Others overflow only if the receiver is late.
      if (signals_.set(number_, op, drained(op.pipe)) > kMostPendingSignals && op.id < kFirstFifoSignal &&
          run_.is_judged())
        run_.record.warnings.add(FaultKind::Illegal, op.site, nullptr, false, [&] {
          return signal_overflow(op.site->name, run_.executable.kernel.arch, op.id);
        });
      return true;
    case InstructionKind::GetBuffer:
    case InstructionKind::ReleaseBuffer: return try_token(op);
    case InstructionKind::CrossWait: break;
  }
  return signals_.try_wait(number_, op, in_order_ ? known_[Pipe::S] : known);
}

bool Sequencer::try_token(const ExecutedOp& op) {
  tokens_.resize(kBufferTokens);
  const BufferTicket ticket = BufferTicket::of(op.id);
  Token& token = tokens_[ticket.token];
  if (op.kind == InstructionKind::ReleaseBuffer) {
    ++token.releases;
    token.known = drained(op.pipe);
    return true;
  }
  if (token.releases != ticket.place) return false;
  known_[op.pipe].merge(token.known);
  return true;
}

void Sequencer::gather_everything(Clock& known) const {
  for (const Pipe pipe : kPipes) known.merge(drained(pipe));
}

void Sequencer::set_flag(const ExecutedOp& op) {
  Flag& raised = flag(op.pipe, op.peer, op.id);
  // A kernel can do nothing about the flags within one of the library's calls.
  const bool in_library = op.site->op->code() == OpCode::Tile;
  // A wait that another core holds up is merely late, like one behind a slow op. Any other that this set
  // overtakes can never have run first.
  if (raised.pending > 0 && (raised.set_without_wait || !behind_signal_))
    run_.record.log.add(FaultKind::Flag, op.site, raised.set_at, false, [&] {
      return fmt::format("{} is set twice: on {}, and again here before a wait_flag has cleared it",
                         flag_name(op.pipe, op.peer, op.id), line_name(raised.set_at->where, op.site->where));
    });
  else if ((raised.pending > 0 || known_[op.pipe].local[op.peer] < raised.cleared_time) && !in_library)
    run_.record.warnings.add(
        FaultKind::Flag, op.site, raised.pending > 0 ? nullptr : raised.cleared_at, false, [&] {
          return fmt::format(
              "{0} is set again, but nothing tells {1} that the wait for its previous set has run. If {2} is "
              "late, "
              "one set is lost and the kernel may hang; use another id, or let {1} wait for a flag from {2} "
              "first",
              flag_name(op.pipe, op.peer, op.id), kPipeNames[op.pipe], kPipeNames[op.peer]);
        });
  constexpr size_t kMostOvertaking = 4096;
  Clock& known = raised.pending++ == 0 ? raised.known : raised.overtaking.emplace_back();
  known = drained(op.pipe);
  raised.set_at = op.site;
  // Only a kernel that is at fault already gets this far.
  if (raised.overtaking.size() > kMostOvertaking) {
    raised.overtaking.pop_back();
    --raised.pending;
  }
}

bool Sequencer::try_work(const ExecutedOp& op) {
  const bool unit_flags = op.work.unit_flag != UnitFlag::Off;
  if (unit_flags && !pass_unit_flags(op)) return false;
  if (op.traits->library_flags != LibraryFlags::None) check_library_flags(op);
  const Moment moment{number_, ++started_[op.pipe], op.pipe};
  if (unit_flags) {
    // Unit flags order the accumulator's bytes alone, so what they tell is not kept for later ops.
    Clock known = known_[op.pipe];
    for (const Unit& unit : units_)
      if (spans_meet(unit.region, unit_region(op))) known.merge(unit.known);
    consumer_(op, moment, known);
    mark_unit_flags(op);
  } else {
    consumer_(op, moment, known_[op.pipe]);
  }
  return true;
}

bool Sequencer::pass_unit_flags(const ExecutedOp& op) {
  const Region region = unit_region(op);
  const bool any_full = std::any_of(units_.begin(), units_.end(), [&](const Unit& unit) {
    return unit.full && spans_meet(unit.region, region);
  });
  return any_full == (op.pipe != Pipe::M);
}

void Sequencer::mark_unit_flags(const ExecutedOp& op) {
  if (op.work.unit_flag != UnitFlag::Final) return;
  const Region region = unit_region(op);
  Unit marked{{region.begin, region.end() - region.begin}, op.pipe == Pipe::M, drained(op.pipe)};
  std::vector<Unit> units;
  for (const Unit& unit : units_) {
    const int64_t begin = unit.region.begin;
    const int64_t end = unit.region.end();
    if (spans_meet(unit.region, region)) marked.known.merge(unit.known);
    if (begin < region.begin)
      units.push_back({{begin, std::min(end, region.begin) - begin}, unit.full, unit.known});
    if (const int64_t rest = std::max(begin, region.end()); rest < end)
      units.push_back({{rest, end - rest}, unit.full, unit.known});
  }
  units.push_back(std::move(marked));
  units_ = std::move(units);
}

void Sequencer::check_library_flags(const ExecutedOp& op) {
  for (const Pipe pipe : kPipes) {
    for (const auto& [from, to] : {std::pair(pipe, Pipe::S), std::pair(Pipe::S, pipe)}) {
      const Flag& ours = flag(from, to, kLibraryEventId);
      const bool used =
          pipe == Pipe::V || (from == Pipe::MTE2 && op.traits->library_flags == LibraryFlags::WithVAndMte2);
      if (ours.pending == 0 || !used) continue;
      run_.record.log.add(
          FaultKind::Flag, op.site, ours.set_at, false, [&, name = flag_name(from, to, kLibraryEventId)] {
            return fmt::format("{} uses {} itself, but that flag is still set from {}; choose another id",
                               op.site->name, name, line_name(ours.set_at->where, op.site->where));
          });
    }
  }
}

void Sequencer::report_leftover_flags() {
  for (const Pipe from : kPipes)
    for (const Pipe to : kPipes)
      for (int id = 0; id < kEventIds; ++id)
        if (const Flag& left = flag(from, to, id); left.pending > 0)
          run_.record.log.add(FaultKind::Flag, left.set_at, nullptr, false, [&] {
            return fmt::format(
                "{} is still set when the kernel ends, so the next kernel would pass its wait early; "
                "add a wait_flag before the return",
                flag_name(from, to, id));
          });
}

std::vector<std::pair<const Site*, std::string>> Sequencer::waits() const {
  std::vector<std::pair<const Site*, std::string>> lines;
  for (const std::deque<Queued>& queue : queues_) {
    if (queue.empty() || queue.front().op.pipe == Pipe::All) continue;
    const ExecutedOp& op = queue.front().op;
    std::string awaited =
        op.pipe == Pipe::M ? "L0C to be drained (unit flag)" : "L0C to be filled (unit flag)";
    if (op.kind == InstructionKind::WaitFlag) awaited = flag_name(op.peer, op.pipe, op.id);
    if (op.kind == InstructionKind::GetBuffer)
      awaited = fmt::format("buffer token {}", BufferTicket::of(op.id).token);
    if (op.kind == InstructionKind::CrossWait)
      awaited = op.id < kFirstFifoSignal ? fmt::format("cross-core signal {}", op.id)
                : op.id % 2 == 0         ? "a tile in its FIFO"
                                         : "a free slot in its FIFO";
    lines.emplace_back(op.site, fmt::format("{} of {} waits on {} for {}", kPipeNames[op.pipe],
                                            core_name(number_), line_name(op.site->where), awaited));
  }
  for (const Pipe pipe : kPipes)
    if (pipe != Pipe::S &&
        queues_[pipe].size() >
            run_.executable.chip.depth_of_queue(core_numbered(number_).kind, pipe) + size_t{1})
      lines.emplace_back(queues_[pipe].back().op.site,
                         fmt::format("its {} queue is full, which stops all issue on {}", kPipeNames[pipe],
                                     line_name(queues_[pipe].back().op.site->where)));
  return lines;
}

}  // namespace ptolab
