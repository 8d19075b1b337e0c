#pragma once

#include "lifter/lift/values.h"

namespace ptolab::lifter {

/// Lifts everything in a block but its phis and its jump.
class Instructions {
 public:
  /// In auto mode our passes place the flags, so the kernel's own are left out.
  Instructions(Values& values, const Inliner& names, bool automatic)
      : values_(values), names_(names), automatic_(automatic) {}

  void lift(llvm::BasicBlock& block);

 private:
  void lift_call(llvm::CallInst& call);
  bool lift_array_marker(std::string_view marker, llvm::CallInst& call);
  bool lift_synchronising(std::string_view marker, llvm::CallInst& call);
  void lift_with_id(llvm::CallInst& call, unsigned id_operand, int64_t ids, Builder::Immediates immediates,
                    const NamedAttributes& attributes = {});
  int64_t pipe_at(llvm::CallInst& call, unsigned operand) const;

  Values& values_;
  const Inliner& names_;
  bool automatic_;
  /// The indices that have been checked in this block, with their arrays' lengths.
  std::set<std::pair<llvm::Value*, int64_t>> checked_;
};

}  // namespace ptolab::lifter
