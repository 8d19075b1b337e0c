// What ptoas wants of a file and ptolab does not need.
#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

/// Gives a subview's constant valid sides to its type. On A2/A3, gives a function that signals other cores a
/// first parameter for `pto.set_ffts`, which the parser takes off again.
void put_in_ptoas_form(Function& function, Arch arch);

}  // namespace ptolab
