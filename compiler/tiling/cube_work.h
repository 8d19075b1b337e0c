// What the cube core's instructions cost, as the schedule estimate takes it.
#pragma once

#include "models/estimate/loop_estimate.h"

namespace ptolab::graphs {

inline double real(int64_t value) { return static_cast<double>(value); }

/// A tile to be priced.
TileRef dense_tile(Space space, Element element, int64_t rows, int64_t cols);

/// Some lines of a matrix in GM.
struct GmLines {
  Element element = Element::F16;
  int64_t count = 1;
  int64_t length = 1;
  int64_t pitch = 0;  ///< In bytes.
};

/// As a window that is aligned as those of all tiles are on average.
GlobalRef window_of(const GmLines& lines);

CountedWork panel_load(const Chip& chip, const GmLines& lines, double count);
CountedWork sum_store(const GmLines& lines, double count);
CountedWork slice_move(const TileRef& slice, double count);
CountedWork multiplication(const Chip& chip, const TileRef& left, const TileRef& right, double count);

}  // namespace ptolab::graphs
