// LLVM gives a value that was never set whatever suits it, which would hide the mistake. So such a value is a
// call of ptolab_unset at first, and each use that it can reach gets a check before LLVM has its way.
#pragma once

#include <llvm/IR/Function.h>

namespace ptolab::lifter {

/// Has each variable of a number or pointer type start as unset. The function is as clang wrote it.
void mark_unset_variables(llvm::Function& function);

/// `name` is the variable's, or empty for a field of a tile.
llvm::Value* unset_value(llvm::Type* type, llvm::StringRef name, llvm::Instruction* before);

/// Puts ptolab_if_unset(condition, what, is_of_tile) before each effect that may depend on an unset value or
/// on a null pointer into GM, and leaves those values undefined.
void check_unset_values(llvm::Function& function);

}  // namespace ptolab::lifter
