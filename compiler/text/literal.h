#pragma once

#include <optional>
#include <string_view>

#include "compiler/ir/number.h"

namespace ptolab {

/// A decimal or hex number as a value of `element`; for a float type, hex is a bit pattern. Nothing if the
/// text is no such number or does not fit.
std::optional<Word> parse_literal(std::string_view text, Element element);

}  // namespace ptolab
