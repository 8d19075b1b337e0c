#pragma once

#include "models/operand.h"

namespace ptolab {

/// How many aligned spans of `span` bytes, a power of two, a row of `region` touches on average.
inline double spans_per_row(const Region& region, int64_t span) {
  // Row starts take every value that is congruent to the first modulo `step`, about equally often.
  const int64_t bits = region.pitch | span;
  const int64_t step = bits & -bits;
  const int64_t covered = ((region.begin & (step - 1)) + region.run + step - 1) & -step;
  return static_cast<double>(covered + span - step) / static_cast<double>(span);
}

}  // namespace ptolab
