#pragma once

#include <deque>
#include <map>

#include "sim/check/clock.h"
#include "sim/cores.h"

namespace ptolab {

/// The cross-core signals of a launch, with what their senders knew.
class SignalBoard {
 public:
  explicit SignalBoard(LaunchShape shape) : shape_(shape) {}

  /// Returns the count that the signal has reached for its slowest receiver, or 0 if other senders are
  /// awaited.
  int64_t set(int32_t core, const Instruction& instruction, const Clock& known);
  /// If every sender has set the signal, consumes it and adds what they knew to `known`.
  bool try_wait(int32_t core, const Instruction& instruction, Clock& known);

  /// A set of each signal that not all of its receivers have waited for. Forgets all signals.
  std::vector<Instruction> take_unconsumed();

 private:
  struct Key {
    SignalScope scope;
    int block;
    CoreKind sender;
    int id;
    auto operator<=>(const Key&) const = default;
  };
  /// The n-th set by each sender.
  struct Round {
    int sets = 0;
    int waits = 0;
    Clock known;
  };
  struct Channel {
    std::deque<Round> rounds;
    int64_t finished_rounds = 0;
    std::map<int32_t, int64_t> sets;
    std::map<int32_t, int64_t> waits;
    Instruction latest_set;
  };

  static Key key_of(int32_t core, const Instruction& instruction);

  LaunchShape shape_;
  std::map<Key, Channel> channels_;
};

}  // namespace ptolab
