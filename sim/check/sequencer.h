#pragma once

#include <deque>
#include <functional>

#include "sim/check/signal_board.h"
#include "sim/interpreter/run_state.h"

namespace ptolab {

/// Puts one core's instructions in an order that hardware could run them in, without any notion of time,
/// and derives happens-before from the flags, barriers and signals that it meets. An instruction runs as
/// soon as it is issued, unless a wait holds its pipe. Misused flags go to the run's log.
class Sequencer {
 public:
  /// Receives each Work instruction with what is sure to be complete when it starts.
  using Consumer = std::function<void(const ExecutedOp&, Moment, const Clock&)>;

  /// With `in_order`, all pipes share one queue: the order that ideal synchronisation stands for.
  Sequencer(RunState& run, CoreId core, SignalBoard& signals, const Consumer& consumer, bool in_order);

  void issue(const ExecutedOp& op);
  /// Runs what a signal from another core has released. Returns whether anything ran.
  bool advance();

  /// Whether the scalar unit is held: by a wait, a full barrier or a full queue.
  bool stalled() const { return waiting_ > 0 && stalled_on_queues(); }
  bool idle() const { return waiting_ == 0; }

  /// Reports the flags that are still set when the core has finished.
  void report_leftover_flags();
  /// One line for each pipe that is held: where, and what it waits for.
  std::vector<std::pair<const Site*, std::string>> waits() const;

 private:
  struct Queued {
    ExecutedOp op;
    Clock issued_with;
  };
  struct Flag {
    int pending = 0;     ///< Sets that have run, less waits that have.
    int64_t issued = 0;  ///< The same in issue order.
    bool set_without_wait = false;
    Clock known;
    std::vector<Clock> overtaking;  ///< What the further pending sets know.
    const Site* set_at = nullptr;
    const Site* cleared_at = nullptr;
    uint32_t cleared_time = 0;  ///< Of the latest wait, on the clock of its pipe.
  };
  struct Token {
    uint16_t releases = 0;
    Clock known;
  };
  /// L0C bytes under the control of unit flags.
  struct Unit {
    Region region;
    bool full = false;
    Clock known;
  };

  Flag& flag(Pipe from, Pipe to, int id) { return flags_[from][to][id]; }
  Pipe queue_of(Pipe pipe) const { return in_order_ || pipe == Pipe::All ? Pipe::S : pipe; }
  bool stalled_on_queues() const;
  /// What `pipe` knows once its earlier instructions are complete.
  Clock drained(Pipe pipe) const;
  /// Adds what is known once all pipes have drained.
  void gather_everything(Clock& known) const;
  bool try_run(const ExecutedOp& op, const Clock& issued_with);
  bool try_work(const ExecutedOp& op);
  void set_flag(const ExecutedOp& op);
  bool try_token(const ExecutedOp& op);
  bool pass_unit_flags(const ExecutedOp& op);
  void mark_unit_flags(const ExecutedOp& op);
  void check_library_flags(const ExecutedOp& op);

  RunState& run_;
  int32_t number_;
  SignalBoard& signals_;
  const Consumer& consumer_;
  bool in_order_;
  bool scalar_has_waited_ = false;  ///< Until then, issue order tells the pipes nothing.
  PerPipe<uint32_t> started_{};
  PerPipe<Clock> known_;
  PerPipe<PerPipe<std::array<Flag, kEventIds>>> flags_;
  PerPipe<std::deque<Queued>> queues_;
  size_t waiting_ = 0;
  bool behind_signal_ = false;  ///< Whether what is queued may be there because of another core.
  std::vector<Unit> units_;
  std::vector<Token> tokens_;  ///< Empty until one is used.
};

}  // namespace ptolab
