#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "sim/timing/simulate.h"

namespace ptolab {

/// A time in cycles, with the last step of the chain that made it that late.
struct TimeAndCause {
  double time = 0;
  uint32_t step = 0;

  TimeAndCause() = default;
  TimeAndCause(double at, uint32_t last_step) : time(at), step(last_step) {}
  TimeAndCause(const TimeAndCause&) = default;
  /// Field by field: one wide load of two fresh narrow stores stalls the host, on every instruction.
  TimeAndCause& operator=(const TimeAndCause& other) {
    time = other.time;
    step = other.step;
    return *this;
  }

  void delay_to(const TimeAndCause& other) {
    if (other.time > time) *this = other;
  }
};

using StampVisitor = std::function<void(TimeAndCause&)>;

/// The chains behind all live stamps, as a tree. Its size does not grow with the run: from time to time
/// dead branches are dropped, and stretches without a fork are summed by source line.
class CriticalPath {
 public:
  static const Site kDispatch;  ///< Part of the launch, and so left out of the summary.
  static const Site kBlockStart;
  static const Site kFetch;

  explicit CriticalPath(bool enabled) : enabled_(enabled), steps_(64) {}

  /// Work of `site` from `start` until `done`. Returns the step for stamps of any time from its start on;
  /// time after `done` counts as scalar issue and flags.
  uint32_t add_step(const TimeAndCause& start, const Site* site, double done) {
    if (!enabled_) return 0;
    Step& step = steps_[size_];
    step.site = site;
    step.start = start.time;
    step.done = done;
    step.parent = start.step;
    if (++size_ == steps_.size()) steps_.resize(2 * size_);
    return size_ - 1;
  }

  bool wants_compaction() const { return size_ >= limit_; }
  /// `for_each_stamp` must show its argument every stamp that will be used again, each once.
  void compact(const std::function<void(const StampVisitor&)>& for_each_stamp);

  /// The chain behind `end` by source line, longest first.
  std::vector<CriticalStep> summarise(const TimeAndCause& end) const;

 private:
  struct Step {
    const Site* site = nullptr;
    double start = 0;
    double done = 0;
    uint32_t parent = 0;

    /// Its part of a chain that goes on at `next`.
    double cycles_until(double next) const { return std::min(done, next) - start; }
  };
  static constexpr size_t kLeastLimit = 15000;

  bool enabled_;
  std::vector<Step> steps_;  ///< Parents first; step 0 is the start of the launch.
  uint32_t size_ = 1;
  size_t limit_ = kLeastLimit;
};

}  // namespace ptolab
