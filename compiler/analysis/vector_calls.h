// What the cost of a vector op depends on besides its operands: its types' form, and the ops fused with it.
#pragma once

#include <unordered_map>

#include "compiler/ir/tile_op.h"

namespace ptolab {

/// It points into the function, which must not change meanwhile.
class VectorCalls {
 public:
  VectorCalls(const Function& function, Arch arch);

  /// Sets the `form` and the `fused` part of the op's work.
  void describe(const Op& op, Work& work) const;

 private:
  void find_functions(const Block& block);
  void note_function(std::span<const TileOp> ops);
  bool is_stored(std::span<const TileOp> ops, size_t writer) const;

  const Function& function_;
  Arch arch_;
  std::unordered_map<const Op*, FusedPart> parts_;
  std::unordered_map<Value, int> uses_;  ///< Of each tile that an `alloc_tile` gives.
};

}  // namespace ptolab
