// How much of its scratch tile a call of the PTO library overwrites. From include/pto/npu/a2a3 of pto-isa at
// 3186c381; A5's calls use none.
#pragma once

#include "compiler/ir/tile_op.h"

namespace ptolab {

struct ScratchUse {
  int64_t bytes = 0;
  /// If not 0, it takes `bytes` of each of so many rows of the tile. Otherwise they are one run from its
  /// start.
  int64_t rows = 0;

  bool fits(const TileRef& scratch) const;
};

/// `source` and `destination` are what the op touches of its first source and of its result.
ScratchUse scratch_use(const Op& op, const Function& function, Arch arch, const TileRef& source,
                       const TileRef& destination);

/// Says what the op needs and what its scratch tile has.
std::string describe_short_scratch(const Op& op, const Function& function, const ScratchUse& use);

}  // namespace ptolab
