#pragma once

#include <fmt/format.h>

#include "support/enum_array.h"
#include "support/error.h"

namespace ptolab {

/// The value that an option names; nothing if its text is empty.
template <class Enum, size_t N>
std::optional<Enum> choice(std::string_view option, const std::string& text,
                           const EnumNames<Enum, N>& names) {
  if (text.empty() || names.find(text)) return names.find(text);
  fail("{} must be one of {}, but is '{}'", option, fmt::join(names.begin(), names.end(), ", "), text);
}

}  // namespace ptolab
