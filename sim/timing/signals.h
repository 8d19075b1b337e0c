#pragma once

#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "sim/timing/critical_path.h"

namespace ptolab {

/// The cross-core flags of one launch.
class Signals {
 public:
  explicit Signals(LaunchShape shape) : shape_(shape) {}

  /// Returns the cores whose wait this may end.
  std::vector<int> set(CoreId sender, SignalScope scope, int id, TimeAndCause arrival);
  /// When the signal arrives, consuming it. If some sender has yet to set it, nothing, and a later set()
  /// returns `core`.
  std::optional<TimeAndCause> take(CoreId receiver, int core, SignalScope scope, int id);

  void forget_block(int block);
  void for_each_stamp(const StampVisitor& visit);

 private:
  /// The n-th set of every sender, which meets the n-th wait of every receiver.
  struct Round {
    int sets = 0;
    int waits = 0;
    TimeAndCause arrival;
  };
  struct Channel {
    int senders = 0;
    int receivers = 0;
    int64_t first_round = 0;
    std::deque<Round> rounds;
    std::map<int64_t, int64_t> sets_by_core;
    std::map<int64_t, int64_t> waits_by_core;
    std::vector<int> waiting;
  };
  /// Block (-1 for the whole launch), scope, id, and the kind of core that receives.
  using Key = std::tuple<int, SignalScope, int, CoreKind>;

  Channel& channel(int block, SignalScope scope, int id, CoreKind receiver);

  LaunchShape shape_;
  std::map<Key, Channel> channels_;
};

/// Sets that may be pending on one flag. Hardware holds 1 or 15; this only bounds a faulty kernel's memory.
inline constexpr size_t kMostPendingSets = 1 << 20;

}  // namespace ptolab
