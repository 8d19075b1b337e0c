// The few passes of LLVM that we run. Its usual pipeline would rotate loops, and merge and copy instructions.
#pragma once

#include <memory>

namespace llvm {
class Function;
}

namespace ptolab::lifter {

class Simplifier {
 public:
  Simplifier();
  ~Simplifier();

  /// Takes variables out of memory, and folds constants and the branches on them.
  void tidy(llvm::Function& function);
  /// The same, and also finds constants in loops and drops what is computed twice or in vain.
  void simplify(llvm::Function& function);
  /// Unrolls the loops that only set up local arrays. Returns whether there were any.
  bool unroll_set_up(llvm::Function& function);
  /// Leaves only two-way branches, and loops with one entry and one way back, whose values leave through
  /// phis.
  void normalise(llvm::Function& function);

 private:
  struct Passes;
  std::unique_ptr<Passes> passes_;
};

}  // namespace ptolab::lifter
