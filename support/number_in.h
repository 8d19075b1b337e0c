#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace ptolab {

/// Nothing unless all of `text` is a number that the type can hold. An integer may be given a base.
template <class Number, class... Base>
std::optional<Number> number_in(std::string_view text, Base... base) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace ptolab
