// Whether two accesses can touch the same byte.
#pragma once

#include "compiler/analysis/op_timeline.h"

namespace ptolab {

/// How the executions of two ops are related. With `carried`, the second runs in a later iteration of
/// `loop` than the first; otherwise in the same one, if there is a loop. Loops further out have not moved.
struct Relation {
  int loop = 0;
  bool carried = false;
  bool on_either_core = false;  ///< The second may run on the other vector core of the block.
};

bool may_alias(const Timeline& timeline, const TileAccess& first, const TileAccess& second,
               Relation relation);

/// Different pointer arguments are taken never to overlap, and windows to stay inside their views.
bool may_alias(const Timeline& timeline, const GlobalAccess& first, const GlobalAccess& second,
               Relation relation);

}  // namespace ptolab
