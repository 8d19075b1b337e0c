#include "compiler/ir/ir.h"

#include <charconv>

namespace ptolab {

std::string_view payload_of(std::string_view text) {
  const size_t last = text.find_last_not_of(">\" \t\r\n");
  if (last == std::string_view::npos) return {};
  text = text.substr(0, last + 1);
  return text.substr(text.front() == '"' ? 1 : text.find_last_of("<@ \t\r\n") + 1);
}

const std::string* Attributes::find(std::string_view name) const {
  for (const Entry& entry : entries)
    if (entry.name == name) return &entry.text;
  return nullptr;
}

bool Attributes::flag(std::string_view name) const {
  const std::string* text = find(name);
  return text != nullptr && *text != "false";
}

std::string_view Attributes::word(std::string_view name) const {
  const std::string* text = find(name);
  return text == nullptr ? std::string_view() : payload_of(*text);
}

std::optional<int64_t> Attributes::integer(std::string_view name, Location where) const {
  const std::string* text = find(name);
  if (text == nullptr) return std::nullopt;
  const bool hex = text->starts_with("0x");
  const char* end = text->data() + text->size();
  int64_t value = 0;
  const auto [rest, error] = std::from_chars(text->data() + (hex ? 2 : 0), end, value, hex ? 16 : 10);
  if (error != std::errc() || (rest != end && *rest != ' ' && *rest != ':'))
    fail_at(where, "attribute '{}' must be an integer, but is '{}'", name, *text);
  return value;
}

void Attributes::set(std::string_view name, std::string text) {
  for (Entry& entry : entries) {
    if (entry.name != name) continue;
    entry.text = std::move(text);
    return;
  }
  entries.push_back({std::string(name), std::move(text)});
}

void Attributes::erase(std::string_view name) {
  std::erase_if(entries, [&](const Entry& entry) { return entry.name == name; });
}

}  // namespace ptolab
