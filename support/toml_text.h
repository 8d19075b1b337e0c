// Reading TOML, with ptolab's errors. Only for source files: toml++ is slow to compile.
#pragma once

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>
#include <vector>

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

inline std::vector<std::pair<const toml::key*, const toml::node*>> in_file_order(const toml::table& table) {
  std::vector<std::pair<const toml::key*, const toml::node*>> entries;
  for (const auto& [key, node] : table) entries.emplace_back(&key, &node);
  std::ranges::sort(entries,
                    [](auto& a, auto& b) { return a.first->source().begin < b.first->source().begin; });
  return entries;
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
    const Location where = location_of(error.source());
    if (text.find('\n') == std::string_view::npos && text.find('\r') != std::string_view::npos)
      fail_at(where, "lines end in a bare carriage return; save the file with LF or CRLF");
    const bool odd_space = line_of(text, where.line).find("\xC2\xA0") != std::string_view::npos;
    fail_at(where, "{}{}", error.description(), odd_space ? "; this line has a no-break space" : "");
  }
}

}  // namespace ptolab
