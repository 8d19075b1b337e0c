// The tiles, windows and modes that our header describes ahead of each call.
#pragma once

#include "lifter/lift/values.h"

namespace ptolab::lifter {

bool has_address(const llvm::CallInst& tile);
/// The library ignores the valid shape of a scratch tile, so that may exceed its capacity.
Operand lift_tile(llvm::CallInst& tile, Values& values, const Inliner& names, bool is_scratch = false);
Operand lift_window(llvm::CallInst& tensor, Values& values);
/// In the type `element`, or in its own.
Operand lift_number(llvm::CallInst& number, std::optional<Element> element, Values& values);
/// Adds the attribute that a mode stands for, unless it is the default.
void add_mode(llvm::CallInst& mode, const OpDef& def, Values& values, NamedAttributes& attributes);

}  // namespace ptolab::lifter
