// Who last touched each byte, kept by extents so that the cost follows the number of accesses.
#pragma once

#include <boost/container/small_vector.hpp>

#include "sim/check/clock.h"
#include "sim/check/extent_map.h"
#include "sim/interpreter/executed_op.h"

namespace ptolab {

enum class Use : uint8_t { Read, AtomicAdd, Write };

/// One access to memory by one instruction.
struct Touch {
  Moment moment;
  Use use = Use::Read;
  bool large_multiply = false;
  bool marker = false;  ///< It only orders: no data moves.
  bool library_scratch = false;
  const Site* site = nullptr;
  int64_t first_byte = 0;
  Taint taint = 0;
};

/// The accesses to some bytes that a later one can still conflict with.
struct History {
  Touch write;
  bool initialised = false;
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

/// One memory or GM buffer. A buffer is cut into rows of the first pitch that it is accessed with, so that
/// a window of a matrix is one rectangle and not hundreds of runs.
class Shadow {
 public:
  /// Calls `visit(address, history)` for stretches that together are `region`. `overwrites` promises that
  /// the visits leave them all equal.
  template <class Visit>
  void update(const Region& region, bool overwrites, Visit&& visit) {
    if (pitch_ == 0) pitch_ = region.count > 1 ? region.pitch : kOneRow;
    if (pitch_ == kOneRow) {
      for (int64_t i = 0, begin = region.begin; i < region.count; ++i, begin += region.pitch)
        update_row(only_row_, 0, begin, begin + region.run, overwrites, visit);
    } else if (region.pitch == pitch_) {
      update_runs(region.begin, region.run, region.count, overwrites, visit);
    } else {
      for (int64_t i = 0; i < region.count; ++i)
        update_runs(region.begin + i * region.pitch, region.run, 1, overwrites, visit);
    }
  }

  /// For a memory whose accesses have many pitches.
  void use_one_row() { pitch_ = kOneRow; }

 private:
  using Row = ExtentMap<History>;
  static constexpr int64_t kOneRow = -1;

  template <class Visit>
  static void update_row(Row& row, int64_t base, int64_t begin, int64_t end, bool overwrites, Visit& visit) {
    constexpr int kWorthJoining = 16;
    int stretches = 0;
    row.update(begin, end, [&](int64_t at, History& history) {
      ++stretches;
      visit(base + at, history);
    });
    if (overwrites && stretches > kWorthJoining) row.join(begin, end);
  }

  /// `count` runs one pitch apart. Only a single run can be longer than a row.
  template <class Visit>
  void update_runs(int64_t begin, int64_t run, int64_t count, bool overwrites, Visit& visit) {
    int64_t row = begin / pitch_;
    for (int64_t column = begin % pitch_; run > 0; column = 0) {
      const int64_t width = std::min(run, pitch_ - column);
      const int64_t whole_rows = width == pitch_ ? run / pitch_ : 1;
      rows_.update(row, row + whole_rows + count - 1, [&](int64_t first_row, Row& cells) {
        update_row(cells, first_row * pitch_, column, column + width, overwrites, visit);
      });
      row += whole_rows;
      run -= width * whole_rows;
    }
  }

  int64_t pitch_ = 0;
  Row only_row_;
  ExtentMap<Row> rows_;
};

}  // namespace ptolab
