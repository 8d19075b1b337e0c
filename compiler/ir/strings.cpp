#include "compiler/ir/strings.h"

#include <algorithm>
#include <charconv>

#include "support/error.h"

namespace ptolab {
namespace {

std::string hex_escape(char c) { return fmt::format("\\{:02X}", static_cast<unsigned char>(c)); }

bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7F'; }

bool is_identifier(std::string_view name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  return !name.empty() && is_letter(name[0]) && std::ranges::all_of(name, [&](char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || c == '$' || c == '.';
  });
}

}  // namespace

std::string string_literal(std::string_view bytes) {
  std::string text = "\"";
  for (const char c : bytes) {
    if (c == '"' || c == '\\') text += '\\';
    if (is_control(c) || static_cast<unsigned char>(c) > '~')
      text += hex_escape(c);
    else
      text += c;
  }
  return text + '"';
}

std::string bytes_of_literal(std::string_view literal) {
  if (literal.size() < 2 || !literal.starts_with('"') || !literal.ends_with('"'))
    fail("expected a string, but found '{}'", literal.substr(0, 60));
  const std::string_view text = literal.substr(1, literal.size() - 2);
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\') {
      bytes += text[at];
      continue;
    }
    const std::string_view code = text.substr(++at, 2);
    if (const size_t known = std::string_view("\"\\nt").find_first_of(code.substr(0, 1));
        known != std::string_view::npos) {
      bytes += "\"\\\n\t"[known];
      continue;
    }
    unsigned char byte = 0;
    if (std::from_chars(code.begin(), code.end(), byte, 16).ptr - code.begin() != 2)
      fail("'\\{}' is no escape of a string; write a backslash as two", code);
    bytes += static_cast<char>(byte);
    ++at;
  }
  return bytes;
}

std::string symbol_name(std::string_view bytes) {
  std::string name;
  for (const char& c : bytes) {
    // Attributes::word drops these from the end of a payload.
    const bool would_be_lost = &c == &bytes.back() && (c == ' ' || c == '>');
    name += is_control(c) || c == '"' || c == '\\' || would_be_lost ? hex_escape(c) : std::string(1, c);
  }
  return name;
}

std::string symbol_text(std::string_view name) {
  return is_identifier(name) ? fmt::format("@{}", name) : fmt::format("@\"{}\"", name);
}

std::string symbol_attribute(std::string_view name) {
  return is_identifier(name) ? fmt::format("@{}", name) : fmt::format("\"{}\"", name);
}

std::string alternatives(std::span<const std::string_view> words) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i)
    text.append(i == 0 ? "" : i + 1 == words.size() ? " or " : ", ").append(words[i]);
  return text;
}

}  // namespace ptolab
