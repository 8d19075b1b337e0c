#pragma once

#include <unordered_map>

#include "sim/check/garbage.h"
#include "sim/check/scalar_cache.h"
#include "sim/cores.h"
#include "sim/interpreter/run_state.h"

namespace ptolab {

/// Finds races, garbage that matters, misuse of the scalar cache, and operands that overlap where the op
/// forbids it.
class MemoryChecker {
 public:
  /// With `ideal`, accesses within one core are taken to be ordered.
  MemoryChecker(RunState& run, bool ideal, GarbageTracker& garbage);

  /// `known` is what is sure to be complete when the instruction starts.
  void check(const ExecutedOp& op, Moment moment, const Clock& known);
  void note_signal(int32_t core) { caches_.note_signal(core); }
  /// Forgets a core's on-chip memory once its block is over.
  void retire(int32_t core) {
    cores_.erase(core);
    latest_ = nullptr;
    caches_.retire(core);
  }

 private:
  CoreShadow& shadow_of(int32_t core);
  bool unordered(const Touch& earlier, const Touch& later, const Clock& known) const {
    return !known.knows(later.moment.core, earlier.moment) && !ordered_by_hardware(earlier, later, chip_) &&
           !(ideal_ && earlier.moment.core == later.moment.core);
  }
  void check_tiles(const ExecutedOp& op, Moment moment, const Clock& known);
  void check_global(const ExecutedOp& op, Moment moment, const Clock& known);
  void check_overlap(const ExecutedOp& op);
  void report_tile_race(const Touch& earlier, const Touch& later, Space space, const Region& region,
                        int64_t address);
  std::string race_message(const Touch& earlier, const Touch& later, const std::string& place) const;

  RunState& run_;
  const Chip& chip_;
  bool ideal_;
  GarbageTracker& garbage_;
  ScalarCaches caches_;
  std::unordered_map<int32_t, CoreShadow> cores_;
  CoreShadow* latest_ = nullptr;
  int32_t latest_core_ = 0;
  std::unordered_map<int32_t, Shadow> buffers_;
};

}  // namespace ptolab
