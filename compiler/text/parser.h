#pragma once

#include <string_view>

#include "compiler/ir/ir.h"
#include "support/limits.h"

namespace ptolab {

/// Reads `.pto` text. Checks names and the types written beside operands; the verifier does the rest.
Module parse_module(std::string_view text, const Limits& limits = {});

}  // namespace ptolab
