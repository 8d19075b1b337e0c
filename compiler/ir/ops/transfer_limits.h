// What one call of the library can move between GM and a tile. The checker's rules and the emitter read it.
#pragma once

#include "compiler/ir/view_layout.h"

namespace ptolab {

/// A transfer moves lines, each of which lies in one piece in GM: rows, columns, or bands of boxes. All
/// numbers count elements.
struct TransferLimits {
  std::string_view source;  ///< Where the library takes the stride from one line to the next.
  int64_t most_lines = INT64_MAX;
  int64_t most_length = INT64_MAX;
  int64_t least_stride = 0;
  int64_t most_stride = 0;
  /// Set if the instruction takes the gap between two lines, which has no sign.
  std::optional<int64_t> most_gap;
  int64_t unit = 1;          ///< Of a line's length and of the stride.
  bool is_flat = false;      ///< The library has no loop over further dimensions.
  bool whole_boxes = false;  ///< The gap is right only if the valid rows fill the window's boxes.
};

/// The library holds strides in an int, and as bytes in 32 bits.
int64_t farthest_stride(Element element);

TransferLimits limits_of(const TileOp& transfer, GlobalLayout walk);

/// The longest stride in GM, in elements, with which one load can fill several lines of a boxed tile in L1.
int64_t most_l1_stride(Arch arch);

/// The form of pto.tload whose second operand is written after the attributes, as `offset = %value : type`.
inline constexpr std::string_view kCacheOffsetForm = "cache_offset";

namespace ops {

void transfer_type_rules(Call& call);
void transfer_value_rules(RunningCall& call);
void prefetch_type_rules(Call& call);
void prefetch_value_rules(RunningCall& call);

}  // namespace ops
}  // namespace ptolab
