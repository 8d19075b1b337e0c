// Who last touched each byte, kept by extents so that the cost follows the number of accesses.
#pragma once

#include <boost/container/small_vector.hpp>

#include "sim/check/clock.h"
#include "sim/executed_op.h"
#include "sim/memory/region_map.h"

namespace ptolab {

enum class Use : uint8_t { Read, AtomicAdd, Write };
inline constexpr EnumNames<Use, 3> kUseVerbs{{{"reads", "adds to", "writes"}}};

/// One access to memory by one instruction.
struct Touch {
  Moment moment;
  Use use = Use::Read;
  bool large_multiply = false;
  bool marker = false;  ///< It only orders: no data moves.
  bool library_scratch = false;
  const Site* site = nullptr;
  Taint taint = 0;
};

/// What bytes on chip hold: one of these two, or the number of their stains in the garbage tracker's table.
using Contents = int32_t;
inline constexpr Contents kUnwritten = -1;  ///< Or last used as scratch.
inline constexpr Contents kClean = 0;

/// The accesses to some bytes that a later one can still conflict with.
struct History {
  Touch write;
  Contents contents = kUnwritten;
  boost::container::small_vector<Touch, 2> reads;
  std::vector<Touch> additions;

  /// Calls `conflict` with each earlier access that `touch` must follow, and records it.
  template <class Conflict>
  void add(const Touch& touch, Conflict&& conflict) {
    if (write.moment.time != 0) conflict(write);
    if (touch.use != Use::Read)
      for (const Touch& read : reads) conflict(read);
    if (touch.use != Use::AtomicAdd)
      for (const Touch& addition : additions) conflict(addition);
    if (touch.use == Use::Read) return keep_latest(reads, touch);
    if (touch.use == Use::AtomicAdd) return keep_latest(additions, touch);
    write = touch;
    reads.clear();
    additions.clear();
  }

 private:
  /// Whatever follows a pipe's later access follows its earlier one. Only the latest few are searched,
  /// since thousands of blocks may read one byte.
  template <class List>
  static void keep_latest(List& list, const Touch& touch) {
    constexpr size_t kSearched = 256;
    for (size_t i = list.size(); i > 0 && i + kSearched > list.size(); --i) {
      Touch& kept = list[i - 1];
      if (kept.moment.core != touch.moment.core || kept.moment.pipe != touch.moment.pipe) continue;
      kept = touch;
      return;
    }
    list.push_back(touch);
  }
};

using Shadow = RegionMap<History>;

}  // namespace ptolab
