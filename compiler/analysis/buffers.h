// Live ranges. In a file with addresses, data flows between tiles through equal addresses, so the unit of
// placement is not a tile but a buffer: all tiles that some write and a read that it reaches go through.
#pragma once

#include <set>
#include <unordered_map>

#include "compiler/analysis/op_timeline.h"

namespace ptolab {

struct Buffer {
  Space space = Space::UB;
  std::vector<Value> members;  ///< Allocations, which keep their offsets from `base`.
  int64_t base = 0;
  int64_t bytes = 0;
  int first = 0;  ///< The nodes between which its bytes matter, both included.
  int last = 0;
};

struct Buffers {
  std::vector<Buffer> list;  ///< By first use. Allocations that nothing touches have none.
  std::unordered_map<Value, int> of_allocation;
  /// For each loop, the buffers whose contents enter an iteration or leave the loop.
  std::map<int, std::set<int>> live_across;
  /// For the allocation of an MX product's scales, that of their operand. The two buffers have one live
  /// range.
  std::map<Value, Value> scaled;

  /// -1 for an access to no allocation.
  int of(const TileAccess& access) const {
    const auto found = of_allocation.find(access.root);
    return found == of_allocation.end() ? -1 : found->second;
  }
};

/// The timeline must be one without merged twins.
Buffers find_buffers(const Timeline& timeline);

}  // namespace ptolab
