#pragma once

#include "compiler/analysis/op_timeline.h"

namespace ptolab {

/// Node `to` must not start before node `from` is complete.
struct Dependence {
  int from = 0;
  int to = 0;
  /// 0 if `from` is the earlier one in program order. Otherwise the loop from whose previous iteration it
  /// comes. A slot that comes round after N iterations has this distance of 1 once the loop is unrolled.
  int carried_by = 0;
  /// `from` also stands for all that its pipe ran before it, whether or not it ran itself.
  bool and_earlier = false;
};

/// The dependences between bytes, on chip and in GM, that hardware does not keep by itself, sorted by
/// consumer and then latest producer first. One that follows from a nearer one on the same pipe is left out.
std::vector<Dependence> find_dependences(const Timeline& timeline, const Chip& chip);

}  // namespace ptolab
