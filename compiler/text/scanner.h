#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/ir.h"

namespace ptolab {

/// Reads `.pto` text piece by piece. The parser says what it expects, since `0x16` is a number in one
/// place and a shape in another. Every method skips blanks and comments first.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  Location location();
  bool at_end();
  /// The next character, or 0 at the end.
  char peek();
  /// Takes `token` if it is next. A token that ends in a letter must end its word.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// Takes the character if it comes next without a blank, as the x of a shape does.
  bool accept_adjacent(char c);

  std::string_view identifier(std::string_view what);
  /// A name after its sigil, as in `%x` or `!t`.
  std::string_view name_after(char sigil);
  /// A function's name, after `@` or in `@"..."`.
  std::string symbol();
  /// A decimal integer, possibly negative.
  int64_t decimal();
  /// The text of an integer or float literal.
  std::string_view number();
  /// One attribute value or enum, brackets balanced, as written.
  std::string_view attribute_value();
  /// `{...}`, if it is next.
  void attributes(Attributes& into);
  /// `loc(...)`, if it is next.
  void skip_location();

  /// Reads `item, item, ...` up to and including `close`.
  template <class Item>
  void list(std::string_view close, Item&& item) {
    if (accept(close)) return;
    do item();
    while (accept(","));
    expect(close);
  }

  [[noreturn]] void expected(std::string_view what);

 private:
  void skip_blanks();
  void advance();
  void skip_string();
  void skip_brackets();
  std::string_view take_word(std::string_view extra_characters);
  char current() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  std::string_view text_;
  size_t at_ = 0;
  size_t line_start_ = 0;
  int line_ = 1;
};

}  // namespace ptolab
