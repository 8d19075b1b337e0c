// The pieces of C++ text: lines, names, types, literals and integer expressions.
#pragma once

#include <map>
#include <set>

#include "compiler/ir/extent.h"
#include "compiler/ir/ir.h"

namespace ptolab {

/// Lines of C++, indented by their braces.
class Code {
 public:
  explicit Code(int depth = 0) : depth_(depth) {}

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    add_line(fmt::vformat(format, fmt::make_format_args(args...)));
  }
  /// Text that is laid out already.
  void append(std::string_view text) { text_ += text; }
  const std::string& text() const { return text_; }

 private:
  void add_line(std::string_view line);

  std::string text_;
  int depth_;
};

/// Gives out identifiers that differ from each other and from what C++, the library and our own text use.
class Identifiers {
 public:
  /// Starts with a lower-case letter.
  std::string fresh(std::string_view hint);
  /// `name`, which is an identifier already, with a number if it is taken.
  std::string numbered(const std::string& name);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> next_number_;
};

/// Letters, digits and single underscores, starting with a letter.
std::string as_identifier(std::string_view text);
/// Text from a user's file, made safe to stand in a `//` comment of .pto or C++.
std::string as_comment(std::string_view text);
/// Any bytes, in quotes.
std::string as_string_literal(std::string_view bytes);

std::string_view cpp_type(Element element);
/// Of a scalar, or of a pointer into GM.
std::string cpp_type(const Type& type);

std::string comma_list(const std::vector<std::string>& items);

/// A C++ expression, with its value if that is known now.
struct Term {
  Term(int64_t value = 0);
  Term(std::string expression, bool is_sum = false) : text(std::move(expression)), sum(is_sum) {}
  static Term constant(Element element, Word word);

  bool is(int64_t value) const { return known == value; }
  bool operator==(const Term& other) const { return text == other.text; }

  std::string text;
  std::optional<Word> known;
  bool sum = false;  ///< It needs parentheses as a factor.
};

Term operator+(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term smaller_of(const Term& a, const Term& b);
/// `symbols` has the C++ name of each of the extent's.
Term term_of(const Extent& extent, const std::map<std::string, std::string>& symbols);

}  // namespace ptolab
