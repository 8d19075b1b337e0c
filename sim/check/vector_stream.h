// A2/A3's vector unit starts its instructions in order, and streams their repeats through a short pipeline.
// Dependent ops without a barrier break the vendor's rule, but go wrong only if they meet within that
// pipeline.
#pragma once

#include <array>
#include <string_view>

#include "sim/executed_op.h"

namespace ptolab {

/// The latest ops of one vector unit.
class VectorStream {
 public:
  /// `time` is the op's on the clock of V.
  void add(const Work& work, uint32_t time);

  /// What keeps the latest op's access to `region` behind the op of that time, as a clause; empty if nothing.
  std::string_view safeguard(uint32_t earlier, const Region& region) const;

 private:
  /// ptoas 0.60 takes this many repeats to outlast the pipeline (kPipeVPruneMinRepeat,
  /// InsertSyncAnalysis.cpp).
  static constexpr size_t kSafeRepeats = 16;

  struct Entry {
    uint32_t time = 0;
    CostClass cost_class = CostClass::None;
    /// The destination, then the sources. Those that it does not have are empty.
    std::array<TileRef, 4> tiles;
    TileRef scratch;

    /// Whether it goes through that tile once, from the first byte to the last.
    bool streams(const TileRef& tile) const;
    int64_t repeats() const;
    bool ends_with_barrier() const;
    bool has_barrier() const;
    bool has_barrier_ahead_of(const Region& region) const;
  };

  const Entry& back(size_t steps) const { return entries_[(count_ - 1 - steps) % entries_.size()]; }
  static int64_t bytes_between(const Entry& earlier, const Entry& later, const Region& region);

  /// Each op takes a repeat at least, so older ones are safe.
  std::array<Entry, 2 * kSafeRepeats> entries_;
  size_t count_ = 0;
};

}  // namespace ptolab
