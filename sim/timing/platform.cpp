#include "sim/timing/platform.h"

#include <algorithm>

#include "models/chip/core_ratio.h"
#include "support/error.h"

namespace ptolab {
namespace {

/// The chip: a process for each core, one for the memory system, and one that hands out blocks.
class Platform {
 public:
  Platform(const Chip& chip, Models& models, Launch& launch, bool find_critical_path, Listener* listener)
      : launch_(launch),
        shape_(launch.shape()),
        placement_(chip, shape_),
        uncore_{chip, models, MemorySystem(chip, *models.memory, placement_.cores()),
                CriticalPath(find_critical_path), listener},
        signals_(shape_),
        slots_(placement_.slots),
        next_block_(placement_.slots) {
    uncore_.wake = [this](int core) {
      cores_[core].signal_arrived();
      core_processes_[core].wake_now();
    };
    uncore_.compact_path = [this] {
      uncore_.path.compact([this](const auto& visit) { for_each_stamp(visit); });
    };
    for (int core = 0; core < placement_.cores(); ++core) {
      cores_.emplace_back(uncore_, core);
      core_processes_.emplace_back(simulation_, fmt::format("core{}", core),
                                   [this, core] { run_core(core); });
    }
    for (int slot = 0; slot < placement_.slots; ++slot) {
      const double start =
          chip.when(Effect::Launch, chip.launch.stagger_us * chip.clock_mhz * placement_.group_of(slot));
      slots_[slot].end = {start, uncore_.path.add_step({}, &CriticalPath::kDispatch, start)};
      free_slots_.emplace(start, slot);
    }
    dispatcher_.wake_now();
  }

  PlatformResult run() {
    simulation_.run();
    PlatformResult result{.blocks_not_started = shape_.blocks - next_block_,
                          .traffic = uncore_.memory.traffic(),
                          .left_written = uncore_.models.memory->written_lines()};
    for (const Core& core : cores_) {
      std::ranges::move(core.waits(), std::back_inserter(result.stuck));
      result.cores.emplace_back(core.kind(), core.usage());
    }
    TimeAndCause end;
    for (const Slot& slot : slots_) {
      if (slot.running > 0 && result.stuck.empty())
        throw InternalError("a core stopped without waiting for a flag");
      end.delay_to(slot.end);
    }
    result.cycles = end.time;
    result.critical_path = uncore_.path.summarise(end);
    return result;
  }

 private:
  struct Slot {
    int block = -1;
    int running = 0;
    TimeAndCause end;
  };

  void dispatch() {
    const int number = free_slots_.top().second;
    free_slots_.pop();
    // Each slot has a first block of its own, even if another is free again before it starts.
    if (slots_[number].block < 0)
      start_block(number, number);
    else if (next_block_ < shape_.blocks)
      start_block(number, next_block_++);
    if (!free_slots_.empty()) dispatcher_.wake_at(free_slots_.top().first);
  }

  void start_block(int number, int block) {
    Slot& slot = slots_[number];
    // The first start-up of each core is part of the launch cost.
    const Chip& chip = uncore_.chip;
    const double start_up =
        slot.block < 0 ? 0 : chip.when(Effect::Launch, chip.launch.block_us * chip.clock_mhz);
    const double start = slot.end.time + start_up;
    slot = {block,
            placement_.cores_per_slot,
            {start, uncore_.path.add_step(slot.end, &CriticalPath::kBlockStart, start)}};
    for (int i = 0; i < placement_.cores_per_slot; ++i) {
      const bool is_cube = shape_.cube && i == 0;
      const CoreId share{slot.block, is_cube ? CoreKind::Cube : CoreKind::Vector,
                         shape_.cube && !is_cube ? i - 1 : i};
      const int core = number * placement_.cores_per_slot + i;
      cores_[core].start_block(share, launch_.start(share), signals_, slot.end,
                               placement_.together(shape_, share.kind));
      core_processes_[core].wake_now();
    }
  }

  void run_core(int core) {
    const std::optional<TimeAndCause> end = cores_[core].advance();
    memory_.wake_at(uncore_.memory.next_event());
    if (!end) return;
    const int number = core / placement_.cores_per_slot;
    Slot& slot = slots_[number];
    slot.end.delay_to(*end);
    if (--slot.running > 0) return;
    signals_.forget_block(slot.block);
    free_slots_.emplace(slot.end.time, number);
    dispatcher_.wake_at(slot.end.time);
  }

  void run_memory() {
    if (const MemorySystem::Served* served = uncore_.memory.step()) {
      // The core answers at once, so that its next request is known before any later event.
      cores_[served->pipe.core].finish_transfer(*served);
      run_core(served->pipe.core);
    }
    memory_.wake_at(uncore_.memory.next_event());
  }

  void for_each_stamp(const StampVisitor& visit) {
    for (Core& core : cores_) core.for_each_stamp(visit);
    for (Slot& slot : slots_) visit(slot.end);
    signals_.for_each_stamp(visit);
  }

  Simulation simulation_;
  Launch& launch_;
  LaunchShape shape_;
  Placement placement_;
  Uncore uncore_;
  Signals signals_;
  std::deque<Core> cores_;
  std::vector<Slot> slots_;
  Agenda free_slots_;
  int next_block_;  ///< Of those that wait for a free slot.

  std::deque<SimulatedProcess> core_processes_;
  SimulatedProcess memory_{simulation_, "memory", [this] { run_memory(); }};
  SimulatedProcess dispatcher_{simulation_, "dispatcher", [this] { dispatch(); }};
};

}  // namespace

Placement::Placement(const Chip& chip, LaunchShape shape)
    : slots(shape.blocks),
      cores_per_slot(int{shape.cube} + shape.vector_cores),
      slots_per_group(!shape.cube && shape.vector_cores == 1 ? vector_cores_per_cube(chip) : 1) {
  if (shape.blocks < 1 || cores_per_slot < 1) fail("a launch needs at least one block with a core");
  if (shape.cube) slots = std::min(slots, chip.cube_cores);
  if (shape.vector_cores > 0) slots = std::min(slots, chip.vector_cores / shape.vector_cores);
  if (slots == 0)
    fail("a block needs {} vector cores, and {} has {}", shape.vector_cores, chip.name, chip.vector_cores);
}

PlatformResult run_platform(const Chip& chip, Models& models, Launch& launch, bool find_critical_path,
                            Listener* listener) {
  models.issue->next_launch();
  return Platform(chip, models, launch, find_critical_path, listener).run();
}

}  // namespace ptolab
