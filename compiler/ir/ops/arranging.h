// What the attributes of the ops that gather, scatter and count say.
#pragma once

#include "compiler/ir/tile_op.h"

namespace ptolab {

/// A mask pattern keeps place `phase` of each `period` places.
struct MaskPattern {
  int period = 1;
  int phase = 0;
  bool of_rows = false;  ///< The places are whole rows, and not the elements of each row.
};
MaskPattern mask_pattern_of(const Op& op);

/// The byte of each element that a histogram counts, from the lowest.
int64_t counted_byte_of(const Op& histogram);

/// What an index beyond a table in GM does. With `Skip`, a gather gives zeros.
enum class OutOfRange : uint8_t { Fault, Clamp, Wrap, Skip };
OutOfRange out_of_range_of(const Op& op);
/// Whether each index into GM names an element, and not a row.
bool indexes_elements(const Op& op);
/// How a scatter to GM combines with what is there: "add", "max" or "min". Empty if it overwrites.
std::string_view combination_of(const Op& scatter);

/// A sort gives each value with its index in so many bytes, and sorts runs of so many values.
inline constexpr int64_t kSortedPairBytes = 8;
inline constexpr int64_t kSortedRun = 32;
inline constexpr int kHistogramBins = 256;

}  // namespace ptolab
