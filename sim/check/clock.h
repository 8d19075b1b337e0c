#pragma once

#include <memory>
#include <vector>

#include "models/hardware.h"

namespace ptolab {

/// The Work instruction or wait number `time` on one pipe of one core. Cores are numbered across all blocks.
struct Moment {
  int32_t core = 0;
  uint32_t time = 0;  ///< From 1; 0 stands for "never".
  Pipe pipe = Pipe::S;
};

/// A vector clock: how many instructions of each pipe of each core are sure to be complete. Only signals
/// bring news of other cores, so that part is shared between clocks and seldom copied.
class Clock {
 public:
  PerPipe<uint32_t> local{};

  /// Adds what another clock of the same core knows.
  void merge(const Clock& other) {
    for (const Pipe pipe : kPipes) local[pipe] = std::max(local[pipe], other.local[pipe]);
    if (other.remote_ != remote_ && other.remote_) merge_remote(other.remote_);
  }

  /// This clock of `core` as other cores may merge it.
  Clock published(int32_t core) const;

  /// Takes over what other cores have told this one about its own pipes.
  void learn_own(int32_t core);

  bool knows(int32_t own_core, const Moment& moment) const {
    return (moment.core == own_core ? local[moment.pipe] : remote_times(moment.core)[moment.pipe]) >=
           moment.time;
  }

 private:
  struct Entry {
    int32_t core;
    PerPipe<uint32_t> times;
  };
  using Remote = std::shared_ptr<const std::vector<Entry>>;

  void merge_remote(const Remote& other);
  /// What is known of a core through signals; zeros if nothing.
  PerPipe<uint32_t> remote_times(int32_t core) const;

  Remote remote_;  ///< Sorted by core.
};

}  // namespace ptolab
