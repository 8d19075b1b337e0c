#include "compiler/text/literal.h"

#include "support/number_in.h"

namespace ptolab {

std::optional<Word> parse_literal(std::string_view text, Element element) {
  const bool negative = text.starts_with('-');
  const std::string_view digits = text.substr(negative ? 1 : 0);
  const bool hex = digits.starts_with("0x");
  if (is_float(element) && !hex) {
    const std::optional<double> real = number_in<double>(text);
    return real ? std::optional(as_word(round_to(element, *real))) : std::nullopt;
  }
  const std::optional<uint64_t> magnitude = number_in<uint64_t>(digits.substr(hex ? 2 : 0), hex ? 16 : 10);
  if (!magnitude) return std::nullopt;
  const int bits = element == Element::I1 ? 1 : 8 * size_of(element);
  if (*magnitude > (negative ? uint64_t{1} << (bits - 1) : ~uint64_t{0} >> (64 - bits))) return std::nullopt;
  if (negative && is_float(element)) return std::nullopt;
  return decode(element, negative ? 0 - *magnitude : *magnitude);
}

}  // namespace ptolab
