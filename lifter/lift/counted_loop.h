#pragma once

#include <llvm/Analysis/LoopInfo.h>

#include "lifter/lift/values.h"

namespace ptolab::lifter {

/// A loop that only its header leaves, when a counter of fixed step has passed a fixed bound.
class CountedLoop {
 public:
  static std::optional<CountedLoop> of(const llvm::Loop& loop, const Values& values);

  /// The start, the end and the step of an `scf.for`, which counts upwards.
  std::array<Operand, 3> range(Values& values) const;
  /// The counter's value, from that of the `scf.for`.
  Operand counter_at(const Operand& place, Values& values) const;

  llvm::PHINode* counter = nullptr;

 private:
  llvm::Value* start_ = nullptr;
  llvm::Value* bound_ = nullptr;
  llvm::Value* step_ = nullptr;
  bool descends_ = false;
  bool subtracts_ = false;
  bool includes_bound_ = false;
  bool counter_is_signed_ = false;
  bool bound_is_signed_ = false;
};

}  // namespace ptolab::lifter
