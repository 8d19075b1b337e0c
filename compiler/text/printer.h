#pragma once

#include <string>

#include "compiler/ir/ir.h"

namespace ptolab {

/// `.pto` text that parses back to the same IR. Tiles get the keyed spelling, which every ptoas reads.
std::string print_module(const Module& module);

/// As above, and leaves the module as if it had been read from that text: each function and op gets its line
/// there, and each value its name. Reports can then quote a kernel that was built.
std::string print_and_locate(Module& module);

}  // namespace ptolab
