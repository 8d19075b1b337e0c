#pragma once

#include <unordered_map>

#include "compiler/analysis/scalars.h"

namespace ptolab {

struct Unrolling {
  int copies = 1;
  Range trips;
  int slots = 1;  ///< That the copies of `rotations` take in turn.
  /// Tiles allocated outside the loop, which each copy allocates afresh instead.
  std::vector<Value> renewed;
  /// Allocations whose copies are slots of one rotation, with a number for that rotation.
  std::unordered_map<Value, int> rotations;
};
using UnrollPlan = std::unordered_map<const Op*, Unrolling>;

/// For each value that the loop carries: after how many iterations it is its first tile again, because the
/// loop only hands its tiles round. 0 for any other.
std::vector<int> periods_of_tiles(const Op& loop, const Function& function);

/// Repeats the bodies of loops:
///
///   for i = 0 to n { B(i) }    becomes    for i = 0 to n step 2 { B(i); if (i + 1 < n) { B(i + 1) } }
///
/// The branch is left out where the trip count is a known multiple. A loop is left alone if the copies of
/// it and of the loops inside would be too many.
void unroll_loops(Function& function, const UnrollPlan& plan);

}  // namespace ptolab
