// Reading TOML, with ptolab's errors. Only for source files: toml++ is slow to compile.
#pragma once

#include <toml++/toml.h>

#include <sstream>

#include "support/error.h"

namespace ptolab {

inline Location location_of(const toml::source_region& source) {
  return {static_cast<int>(source.begin.line), static_cast<int>(source.begin.column)};
}

inline std::string shown(const toml::node& node) {
  std::ostringstream text;
  node.visit([&](const auto& value) { text << value; });
  return text.str();
}

inline toml::table parse_toml(std::string_view text) {
  // The parser recurses once for each part of a dotted key, without a limit of its own.
  constexpr int kMostKeyDots = 200;
  int line = 1;
  int dots = 0;
  for (const char c : text) {
    if (c == '\n') ++line, dots = 0;
    if (c == '.' && ++dots > kMostKeyDots) fail_at({line, 1}, "more than {} dots on one line", kMostKeyDots);
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail_at(location_of(error.source()), "{}", error.description());
  }
}

}  // namespace ptolab
