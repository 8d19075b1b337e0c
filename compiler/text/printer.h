#pragma once

#include <string>

#include "compiler/ir/ir.h"

namespace ptolab {

/// `.pto` text that parses back to the same IR. Tiles get the keyed spelling, which every ptoas reads.
std::string print_module(const Module& module);

}  // namespace ptolab
