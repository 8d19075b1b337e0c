#pragma once

#include <algorithm>
#include <string>

namespace ptolab {

/// A name from a user's file, safe for a terminal.
inline std::string printable(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return c < ' ' || c == 127; }, '?');
  return name;
}

}  // namespace ptolab
