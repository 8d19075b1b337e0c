#include "compiler/text/literal.h"

#include <charconv>

namespace ptolab {
namespace {

template <class Number, class... Base>
bool read_whole(std::string_view text, Number& value, Base... base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

std::optional<Word> parse_literal(std::string_view text, Element element) {
  const bool negative = text.starts_with('-');
  const std::string_view digits = text.substr(negative ? 1 : 0);
  const bool hex = digits.starts_with("0x");
  if (double real = 0; is_float(element) && !hex)
    return read_whole(text, real) ? std::optional(as_word(round_to(element, real))) : std::nullopt;
  uint64_t magnitude = 0;
  if (!read_whole(digits.substr(hex ? 2 : 0), magnitude, hex ? 16 : 10)) return std::nullopt;
  const int bits = element == Element::I1 ? 1 : 8 * size_of(element);
  if (magnitude > (negative ? uint64_t{1} << (bits - 1) : ~uint64_t{0} >> (64 - bits))) return std::nullopt;
  if (negative && is_float(element)) return std::nullopt;
  return decode(element, negative ? 0 - magnitude : magnitude);
}

}  // namespace ptolab
