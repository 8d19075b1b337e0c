#pragma once

#include <algorithm>

#include "models/operand.h"
#include "sim/memory/extent_map.h"

namespace ptolab {

/// A cell for each byte of one memory or GM buffer. A buffer is cut into rows of the first pitch that it is
/// accessed with, so that a window of a matrix is one rectangle and not hundreds of runs.
template <class Cell>
class RegionMap {
 public:
  /// Calls `visit(address, cell)` for stretches that together are `region`. `overwrites` promises that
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
  using Row = ExtentMap<Cell>;
  static constexpr int64_t kOneRow = -1;

  template <class Visit>
  static void update_row(Row& row, int64_t base, int64_t begin, int64_t end, bool overwrites, Visit& visit) {
    constexpr int kWorthJoining = 16;
    int stretches = 0;
    row.update(begin, end, [&](int64_t at, Cell& cell) {
      ++stretches;
      visit(base + at, cell);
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
