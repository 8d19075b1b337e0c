// What the pointers of a kernel that was read from C++ leave open.
#pragma once

#include <set>

#include "compiler/ir/kernel.h"

namespace ptolab {

/// Also after it was compiled and read back. Its views are then windows, and say nothing of a tensor's shape.
bool is_lifted(const Kernel& kernel);

/// The parameters that take an array of any type: a lifted kernel's pointers to bytes that it uses at other
/// types too, or not at all.
std::set<std::string> untyped_pointers(const Kernel& kernel);

}  // namespace ptolab
