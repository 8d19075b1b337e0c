#pragma once

#include "lifter/lift/values.h"

namespace ptolab::lifter {

/// Lifts the whole function, with its jumps as loops and branches. No code is copied: where paths cross,
/// flags say which was taken.
void lift_body(llvm::Function& function, Values& values, const Inliner& names, bool automatic,
               int most_nesting);

}  // namespace ptolab::lifter
