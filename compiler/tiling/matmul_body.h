// The code of a matrix product: panels in L1, slices of them in L0, and tiles of the result dealt to the
// blocks.
#pragma once

#include "compiler/tiling/task_builder.h"

namespace ptolab::graphs {

struct MatmulChoices {
  int64_t m = 16;
  int64_t n = 16;
  int64_t panel = 16;  ///< Of k, in L1,
  int64_t slice = 16;  ///< and in L0.
  int64_t split = 1;
  /// Tiles are numbered down bands of this many rows of tiles, or across bands of columns.
  int64_t swizzle = 1;
  bool bands_of_columns = false;
  bool a_bypasses_l2 = false;
  bool b_bypasses_l2 = false;
  /// Tiles that share an operand start at different k, so that only one of them waits for each panel from
  /// HBM.
  bool staggers = false;
};

/// Where the cube core stores. Part s of a split product lies `s * part_stride` further on.
struct ProductTarget {
  StridedAccess access;
  Extent part_stride;
  bool relu = false;
};

void write_matmul(TaskBuilder& out, const FusedKernel& kernel, const MatmulChoices& choices,
                  const ProductTarget& target);

/// As above, with the vector cores running `epilogue` on each tile, `rows` at a time, as soon as it is
/// stored.
void write_matmul_and_epilogue(TaskBuilder& out, const FusedKernel& kernel, const MatmulChoices& choices,
                               const ProductTarget& target, const FusedKernel& epilogue, int64_t rows);

}  // namespace ptolab::graphs
