#include "support/written_number.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace ptolab {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// The mark that `text` starts with, or else an empty one.
std::string_view group_mark_at(std::string_view text, char decimal_mark) {
  for (const char* mark : {decimal_mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"})
    if (text.starts_with(mark)) return mark;
  return {};
}

}  // namespace

std::optional<double> parse_written_number(std::string_view text, char decimal_mark) {
  std::array<char, 400> plain;
  if (text.empty() || text.size() > plain.size()) return std::nullopt;
  char* end = plain.data();
  const auto take_digits = [&] {
    const size_t count = std::ranges::find_if_not(text, is_digit) - text.begin();
    end = std::copy_n(text.data(), count, end);
    text.remove_prefix(count);
    return count;
  };
  if (take(text, "-") || take(text, "\u2212"))
    *end++ = '-';
  else
    take(text, "+");
  const bool leading_zero = text.starts_with('0');
  if (const size_t first_group = take_digits(); first_group >= 1 && first_group <= 3 && !leading_zero)
    for (const std::string_view mark = group_mark_at(text, decimal_mark); !mark.empty() && take(text, mark);)
      if (take_digits() != 3) return std::nullopt;
  if (take(text, {&decimal_mark, 1})) {
    *end++ = '.';
    take_digits();
  }
  if (!text.empty() && text[0] != 'e' && text[0] != 'E') return std::nullopt;
  end = std::ranges::copy(text, end).out;

  double value = 0;
  const auto [stop, error] = std::from_chars(plain.data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string plain_number(std::string_view text, char decimal_mark) {
  const std::optional<double> value = parse_written_number(text, decimal_mark);
  // Larger whole numbers, such as ids, may differ although their doubles are equal.
  return value && std::abs(*value) < 0x1p53 ? fmt::format("{}", *value) : std::string(text);
}

}  // namespace ptolab
