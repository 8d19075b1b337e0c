#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "sim/timing/simulate.h"

namespace ptolab {

/// A time in cycles, with the last step of the chain that made it that late.
struct Stamp {
  double time = 0;
  uint32_t step = 0;

  Stamp() = default;
  Stamp(double at, uint32_t last_step) : time(at), step(last_step) {}
  Stamp(const Stamp&) = default;
  /// Field by field: one wide load of two fresh narrow stores stalls the host, on every instruction.
  Stamp& operator=(const Stamp& other) {
    time = other.time;
    step = other.step;
    return *this;
  }

  void delay_to(const Stamp& other) {
    if (other.time > time) *this = other;
  }
};

using StampVisitor = std::function<void(Stamp&)>;

/// The chains behind all live stamps, as a tree. Its size does not grow with the run: from time to time
/// dead branches are dropped, and stretches without a fork are summed by source line.
class CriticalPath {
 public:
  static const Site kIssue;
  static const Site kBlockStart;

  explicit CriticalPath(bool enabled) : enabled_(enabled), steps_(1) {}

  /// `time`, reached from `before` by the work of `site`.
  Stamp extend(const Stamp& before, const Site* site, double time) {
    if (!enabled_) return {time, 0};
    Step& step = steps_.emplace_back();
    step.site = site;
    step.time = time;
    step.parent = before.step;
    return {time, static_cast<uint32_t>(steps_.size() - 1)};
  }

  bool wants_compaction() const { return steps_.size() >= limit_; }
  /// `for_each_stamp` must show its argument every stamp that will be used again, each once.
  void compact(const std::function<void(const StampVisitor&)>& for_each_stamp);

  /// The chain behind `end` by source line, longest first.
  std::vector<CriticalStep> summarise(const Stamp& end) const;

 private:
  struct Step {
    const Site* site = nullptr;
    double time = 0;  ///< Its share is this less its parent's.
    uint32_t parent = 0;
  };
  static constexpr size_t kLeastLimit = 1 << 16;

  bool enabled_;
  std::vector<Step> steps_;  ///< Parents first; step 0 is the start of the launch.
  size_t limit_ = kLeastLimit;
};

}  // namespace ptolab
