#pragma once

#include <set>

#include "lifter/prepare/places.h"
#include "lifter/prepare/simplifier.h"

namespace ptolab::lifter {

/// Inlines from the leaves up, so that each function is tidied once however often it is called.
class Inliner {
 public:
  Inliner(Simplifier& simplifier, Places& places, int most_nesting)
      : simplifier_(simplifier), places_(places), most_nesting_(most_nesting) {}

  /// Leaves only calls without a body, recursive ones, and those through a pointer that is not known yet.
  /// Returns whether it inlined any.
  bool inline_calls(llvm::Function& function, int depth = 0);

  /// The variable that ptolab_name_of gave this number for.
  const std::string& name(int64_t number) const { return names_[number]; }

 private:
  void name_variables(llvm::Function& function);

  Simplifier& simplifier_;
  Places& places_;
  int most_nesting_;
  std::set<llvm::Function*> open_, done_;
  std::vector<std::string> names_{"tile"};
};

}  // namespace ptolab::lifter
