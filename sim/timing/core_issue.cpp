// A core's scalar unit: it fetches instructions, prices them and puts them in the pipes' queues.
#include <algorithm>

#include "sim/timing/core.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// Tasks further back than a full queue and this many more are taken as long complete.
constexpr uint64_t kExtraOutcomes = 32;
/// Separate L0C regions under unit flags that are remembered.
constexpr size_t kMostUnitFlagUses = 64;

}  // namespace

void Core::spend_scalar(double cycles) {
  PipeState& scalar = pipes_[Pipe::S];
  scalar.free.time += cycles;
  scalar.usage.busy += cycles;
}

bool Core::issue_next() {
  if (stream_ended_ || !pipes_[Pipe::S].idle()) return false;
  if (!held_) {
    held_ = stream_->next();
    stream_ended_ = held_ == nullptr;
    if (stream_ended_) return false;
    spend_scalar(issue_cycles_ + held_->scalar_operations * operation_cycles_ +
                 held_->float_operations * float_cycles_);
  }
  const Instruction& instruction = *held_;
  if (instruction.kind == InstructionKind::Barrier && instruction.pipe == Pipe::All) {
    if (!wait_for_all_pipes(instruction.site)) return false;
  } else {
    const Pipe pipe = instruction.pipe == Pipe::All ? Pipe::S : instruction.pipe;
    if (pipes_[pipe].entries_issued - pipes_[pipe].entries_left == pipes_[pipe].depth) return false;
    enqueue(instruction, pipe);
  }
  held_ = nullptr;
  return true;
}

bool Core::wait_for_all_pipes(const Site* site) {
  if (!std::ranges::all_of(pipes_, &PipeState::idle)) return false;
  Stamp last;
  for (Pipe pipe : kPipes) last.delay_to(completion(pipe));
  if (site)
    stall(Pipe::S, site, Stall::Barrier, last);
  else
    pipes_[Pipe::S].free.delay_to(last);
  return true;
}

void Core::enqueue(const Instruction& instruction, Pipe pipe) {
  PipeState& state = pipes_[pipe];
  if (state.entries_issued == 0) {
    state.entries.reserve(state.depth);
    state.tasks.reserve(state.depth);
    state.outcomes.reserve(state.depth + kExtraOutcomes);
  }
  if (state.entries_issued >= state.depth)
    stall(Pipe::S, instruction.site, Stall::QueueFull,
          state.entries[state.entries_issued - state.depth].left);

  const bool was_idle = state.idle();
  Entry& entry = state.entries[state.entries_issued++];
  entry.kind = instruction.kind;
  entry.peer = instruction.peer;
  entry.scope = instruction.scope;
  entry.id = instruction.id;
  entry.site = instruction.site;
  entry.issued = pipes_[Pipe::S].free;
  if (instruction.kind == InstructionKind::Work) add_task(instruction, pipe, entry);
  if (was_idle) mark_runnable(pipe);
}

void Core::add_task(const Instruction& instruction, Pipe pipe, Entry& entry) {
  PipeState& state = pipes_[pipe];
  Models& models = uncore_.models;
  const Work& work = instruction.work;
  Task& task = state.tasks[state.tasks_issued] = {};
  entry.is_transfer = false;
  if (is_idle(work)) {
  } else if (pipe == Pipe::S) {
    task.cost.busy = models.scalar->cycles(work, number_);
  } else if (work.global_use != GlobalUse::None) {
    if (state.transfers.size() == 0) state.transfers.reserve(state.depth);
    task.cost.busy = (state.transfers[state.tasks_issued] = models.dma->plan_transfer(work)).port_cycles;
    task.loads_l1 = work.global_use == GlobalUse::Read && work.destination.space == Space::L1;
    entry.is_transfer = true;
  } else {
    task.cost = pipe == Pipe::V   ? models.vector->cost(work)
                : pipe == Pipe::M ? models.cube->cost(work)
                                  : models.dma->move_on_chip(work);
  }
  require_duration(task.cost.busy);
  require_duration(task.cost.latency);
  if (task.cost.issues > 1) spend_scalar((task.cost.issues - 1) * issue_cycles_);

  const Chip& chip = uncore_.chip;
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
  if (work.unit_flag != UnitFlag::Off) link_unit_flags(work, pipe, task);
  ++state.tasks_issued;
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
  PipeState& producer = pipes_[from];
  if (link.number >= producer.tasks_finished) {
    producer.links.push_back(link);
    ++link.task->unresolved;
  } else if (producer.tasks_finished - link.number <= producer.outcomes.size()) {
    resolve(link, producer.outcomes[link.number]);
  }
}

}  // namespace ptolab
