#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "sim/timing/memory_system.h"
#include "sim/timing/ring.h"
#include "sim/timing/signals.h"

namespace ptolab {

/// What the cores of a chip share.
struct Uncore {
  const Chip& chip;
  Models& models;
  MemorySystem memory;
  CriticalPath path;
  Listener* listener = nullptr;
  std::function<void(int core)> wake;
  std::function<void()> compact_path;
};

/// One AI core: a scalar unit that issues in order, and the pipes behind their queues.
///
/// Inside a core, every time follows from earlier ones by sums and maxima. So a core runs ahead of simulated
/// time, and stops only for what others decide: the end of a GM transfer, or a cross-core signal.
class Core {
 public:
  Core(Uncore& uncore, int number);

  /// `signals` are those of the block's launch, and `together` counts its cores that start this program at
  /// once.
  void start_block(CoreId share, std::unique_ptr<InstructionStream> stream, Signals& signals,
                   TimeAndCause start, int together);
  /// Goes as far as times are known. Returns the block's end once that is.
  std::optional<TimeAndCause> advance();
  /// Call advance() after either of these.
  void finish_transfer(const MemorySystem::Served& served);
  void signal_arrived() { runnable_ = (1U << kPipeCount) - 1; }

  struct Wait {
    std::string text;
    Location where;
  };
  /// The flags and signals that its pipes are stuck at.
  std::vector<Wait> waits() const;
  CoreKind kind() const { return share_.kind; }
  CoreUsage usage() const;
  void for_each_stamp(const StampVisitor& visit);

 private:
  /// An instruction in a pipe's queue.
  struct Entry {
    InstructionKind kind = InstructionKind::Work;
    Pipe peer = Pipe::S;
    SignalScope scope = SignalScope::CubeVector;
    bool is_transfer = false;
    int32_t id = 0;
    const Site* site = nullptr;
    TimeAndCause issued;
    TimeAndCause left;  ///< When it gave up its place in the queue.
  };

  /// The rest of an Entry that is Work.
  struct Task {
    Cost cost;
    bool loads_l1 = false;
    bool linked = false;       ///< Whether the stamps below are in use.
    int unresolved = 0;        ///< Producers and unit-flag partners whose times are not known yet.
    TimeAndCause produced;     ///< When its producers are complete.
    TimeAndCause trail_start;  ///< Under unit flags it trails its partner: it starts and ends no sooner.
    TimeAndCause trail_end;
  };

  /// The times of a finished Task. `done` covers all earlier tasks of the pipe too.
  struct Outcome {
    TimeAndCause start;
    TimeAndCause end;
    TimeAndCause done;
  };

  /// `task` on `pipe` waits for task `number` of the pipe that holds the link.
  struct Link {
    uint64_t number = 0;
    Task* task = nullptr;
    Pipe pipe = Pipe::S;
    bool trails = false;
  };

  struct PipeState {
    uint64_t entries_issued = 0, entries_left = 0, tasks_issued = 0, tasks_finished = 0;
    uint64_t depth = 0;
    TimeAndCause free;  ///< When it can start its next entry. For S, the clock of issue.
    TimeAndCause done;  ///< When all that it has started is complete.
    bool transferring = false;
    Ring<Entry> entries;
    Ring<Task> tasks;
    Ring<Transfer> transfers;  ///< Numbered as the tasks.
    Ring<Outcome> outcomes;
    std::vector<Link> links;
    PipeUsage usage;

    bool idle() const { return entries_left == entries_issued; }
  };

  /// Sets that no wait has taken. A correct kernel has at most one; the rest go to `surplus_sets_`.
  struct Flag {
    uint32_t count = 0;
    bool awaited = false;
    TimeAndCause oldest;
  };

  struct Token {
    uint16_t releases = 0;
    Pipe released_by = Pipe::S;
    TimeAndCause free;
  };

  struct UnitFlagUse {
    Region region;
    uint64_t task = 0;
  };

  // core_queues.cpp
  bool issue_next();
  void run_code(const Instruction& instruction);
  void wait_for_code(const Site* site, const IssueCost& cost);
  void enqueue(const Instruction& instruction, Pipe pipe);
  bool wait_for_all_pipes(const Site* site);
  void drain(Pipe pipe);
  void set_flag(Pipe pipe, const Entry& entry);
  bool take_flag(Pipe pipe, const Entry& entry);
  bool barrier_or_signal(Pipe pipe, const Entry& entry);
  bool pass_token(Pipe pipe, const Entry& entry);
  void keep_surplus_set(const Flag& flag, TimeAndCause raised, const Site* site);
  void promote_surplus_set(Flag& flag);

  // core_tasks.cpp
  void add_task(const Instruction& instruction, Pipe pipe, Entry& entry);
  void link_producers(const Instruction& instruction, Pipe pipe, Task& task);
  void link_unit_flags(const Work& work, Pipe pipe, Task& task);
  void link(Pipe from, const Link& link);
  static void resolve(const Link& link, const Outcome& outcome);
  bool start_task(Pipe pipe, Entry& entry);
  void finish_task(Pipe pipe, const Site* site, double end, double latency);
  void blame_memory(Pipe pipe, const Service& service, double held, double waited);
  double l1_conflict_cycles(double start, double port_cycles) const;

  void spend_scalar(double cycles) {
    pipes_[Pipe::S].free.time += cycles;
    pipes_[Pipe::S].usage.busy += cycles;
  }
  /// When all that the pipe has been through is complete.
  const TimeAndCause& completion(Pipe pipe) const {
    const PipeState& state = pipes_[pipe];
    return state.free.time > state.done.time ? state.free : state.done;
  }
  [[gnu::always_inline]] void stall(Pipe pipe, const Site* site, Stall cause, const TimeAndCause& until) {
    PipeState& state = pipes_[pipe];
    if (until.time <= state.free.time) return;
    // While earlier work is still in flight, the pipe counts as busy.
    state.usage.stalled[cause] +=
        std::max(until.time, state.done.time) - std::max(state.free.time, state.done.time);
    if (listener_) listener_->stalled({number_, pipe}, site, cause, state.free.time, until.time);
    state.free = until;
  }
  void mark_runnable(Pipe pipe) { runnable_ |= 1U << static_cast<int>(pipe); }

  Uncore& uncore_;
  Listener* listener_ = uncore_.listener;
  int number_;
  double issue_cycles_, flag_latency_, l1_read_conflict_share_;

  CoreId share_;
  int together_ = 1;
  Signals* signals_ = nullptr;
  std::unique_ptr<InstructionStream> stream_;
  const Instruction* held_ = nullptr;  ///< Fetched, but not issued yet.
  bool stream_ended_ = false;
  unsigned runnable_ = 0;
  double block_start_ = 0;
  double active_cycles_ = 0;

  PerPipe<PipeState> pipes_;
  PerPipe<uint64_t> tasks_before_block_{};
  std::array<Flag, size_t{kPipeCount} * kPipeCount * kEventIds> flags_;
  std::map<const Flag*, std::deque<TimeAndCause>> surplus_sets_;
  std::vector<Token> tokens_;  ///< Empty until one is used.
  std::vector<UnitFlagUse> l0c_writers_, l0c_readers_;
};

}  // namespace ptolab
