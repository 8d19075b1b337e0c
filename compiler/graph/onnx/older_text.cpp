#include "compiler/graph/onnx/older_text.h"

#include <algorithm>
#include <cctype>

namespace ptolab::graphs {
namespace {

struct Token {
  enum Kind : uint8_t { Name, Number, Quoted, Mark, End };
  Kind kind = End;
  std::string text;  ///< Without quotes.
  Location location;

  bool is(char mark) const { return kind == Mark && text[0] == mark; }
};

bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::vector<Token> tokens_of(std::string_view text) {
  std::vector<Token> tokens;
  int line = 1;
  for (size_t at = 0, line_start = 0; at < text.size();) {
    const char first = text[at];
    const Location where{line, static_cast<int>(at - line_start) + 1};
    size_t end = at + 1;
    if (first == '\n' || (first == '\r' && !text.substr(end).starts_with('\n'))) {
      ++line;
      line_start = end;
    } else if (first == '#') {
      end = std::min(text.find_first_of("\r\n", at), text.size());
    } else if (first == '"') {
      std::string quoted;
      for (; end < text.size() && text[end] != '"' && text[end] != '\n'; ++end)
        quoted += text[text[end] == '\\' && end + 1 < text.size() ? ++end : end];
      if (end == text.size() || text[end++] != '"') fail_at(where, "this string has no closing quote");
      tokens.push_back({Token::Quoted, std::move(quoted), where});
    } else if (is_name_character(first) || first == '-') {
      const bool number = first == '-' || std::isdigit(static_cast<unsigned char>(first)) != 0;
      const auto in_number = [&](char c) {
        return c == '.' || ((c == '-' || c == '+') && (text[end - 1] == 'e' || text[end - 1] == 'E'));
      };
      while (end < text.size() && (is_name_character(text[end]) || (number && in_number(text[end])))) ++end;
      tokens.push_back({number ? Token::Number : Token::Name, std::string(text.substr(at, end - at)), where});
    } else if (std::isspace(static_cast<unsigned char>(first)) == 0) {
      if (std::string_view("<>()[]{},=:?*.@").find(first) == std::string_view::npos)
        fail_at(where, "the byte 0x{:02X} has no meaning in ONNX text", static_cast<unsigned char>(first));
      tokens.push_back({Token::Mark, {first == '*' ? '?' : first}, where});
    }
    at = end;
  }
  return tokens;
}

class Rewriter {
 public:
  Rewriter(std::string_view text, int nesting_limit)
      : tokens_(tokens_of(text)), nesting_limit_(nesting_limit) {}

  OlderText run() {
    if (tokens_.empty()) fail("the file holds no graph");
    while (next_ < tokens_.size()) {
      if (open_ == "{" && starts_node_ && !peek().is('}')) start_node();
      if (!rewrite_float_literal()) rewrite_token();
    }
    if (!open_.empty()) fail_at(tokens_.back().location, "the file ends inside a '{}'", open_.back());
    return std::move(result_);
  }

 private:
  const Token& peek(size_t ahead = 0) const {
    return next_ + ahead < tokens_.size() ? tokens_[next_ + ahead] : end_;
  }

  /// Keeps lines and, as far as it can, columns, so that the parser's positions are the user's.
  void put(std::string_view text, Location where) {
    for (; line_ < where.line; ++line_) line_start_ = (result_.text += '\n').size();
    const size_t wanted = line_start_ + where.column - 1;
    const bool would_join =
        !result_.text.empty() && is_name_character(result_.text.back()) && is_name_character(text[0]);
    result_.text.resize(std::max(wanted, result_.text.size() + (would_join ? 1 : 0)), ' ');
    result_.text += text;
  }

  void start_node() {
    starts_node_ = false;
    const bool labelled = peek().is('[') && peek(2).is(']');
    result_.nodes.push_back({peek().location, labelled ? peek(1).text : ""});
    if (labelled) next_ += 3;
  }

  /// `float[2] name = {1, inf}` in a list of initialisers or inputs, or without name and `=` as an attribute.
  bool rewrite_float_literal() {
    const Token& type = peek();
    if (type.kind != Token::Name ||
        (type.text != "float" && type.text != "float16" && type.text != "bfloat16"))
      return false;
    size_t brace = 1;
    if (peek(brace).is('['))
      for (++brace; peek(brace - 1).kind != Token::End && !peek(brace - 1).is(']');) {
        if (peek(brace).is('[')) return false;
        ++brace;
      }
    if (peek(brace).kind == Token::Name || peek(brace).kind == Token::Quoted) ++brace;
    if (peek(brace).is('=')) ++brace;
    if (!peek(brace).is('{')) return false;
    const size_t first_value = next_ + brace + 1;
    put("string", type.location);
    for (++next_; next_ < first_value;) rewrite_token();
    result_.text += fmt::format("\"{}{}\"", OlderText::kFloatLiteral, type.text);
    for (bool first = true; !peek().is('}'); first = false, ++next_) {
      if (!first && !peek().is(',')) fail_at(peek().location, "expected ',' or '}}' in this list of numbers");
      next_ += first ? 0 : 1;
      if (peek().kind != Token::Number && peek().kind != Token::Name)
        fail_at(peek().location, "expected a number");
      put(fmt::format(",\"{}\"", peek().text), peek().location);
    }
    return true;
  }

  void rewrite_token() {
    const Token& token = peek();
    const bool in_attributes = open_.starts_with("{<") || in_defaults_;
    const bool after_equals = next_ > 0 && tokens_[next_ - 1].is('=');
    if (in_attributes && token.is(':') && peek(2).is('=')) {
      reals_ = peek(1).text.starts_with("float");
      next_ += 2;
      return;
    }
    if (open_ == "{" && token.is(':') && peek(1).kind == Token::Name && !result_.nodes.empty()) {
      result_.nodes.back().overload = peek(1).text;
      next_ += 2;
      return;
    }
    if (in_attributes && after_equals) {
      if (rewrite_newer_value()) return;
      vet_attribute();
    }
    if (token.kind == Token::Mark) nest(token);
    if (token.kind == Token::Quoted) {
      const bool is_text = in_header_ || (in_attributes && (after_equals || open_.ends_with("<[")));
      if (is_text && token.text.find('"') != std::string::npos)
        put("\"\"", token.location);
      else if (is_text)
        put(fmt::format("\"{}\"", token.text), token.location);
      else
        put(stand_in(token.text), token.location);
    } else if (token.kind == Token::Number) {
      if (token.text.find_first_not_of("0123456789.eE+-") != std::string::npos || token.text == "-")
        fail_at(token.location, "'{}' is no number that can stand here", token.text);
      const bool whole = token.text.find_first_of(".eE") == std::string::npos;
      put(reals_ && whole && in_attributes ? token.text + ".0" : token.text, token.location);
    } else if (token.kind != Token::End) {
      put(token.text, token.location);
    }
    ++next_;
  }

  bool rewrite_newer_value() {
    const Token& value = peek();
    if (value.is('[') && peek(1).is(']')) {
      // A reference to no name reads as an attribute without values.
      put("@" + stand_in(""), value.location);
      next_ += 2;
      return true;
    }
    const bool is_not_finite = value.text == "inf" || value.text == "-inf" || value.text == "nan";
    if (value.kind == Token::Quoted || !is_not_finite) return false;
    put(fmt::format("\"{}{}\"", OlderText::kFloatLiteral, value.text), value.location);
    ++next_;
    return true;
  }

  /// The parser keeps the integers and the floats of one list apart, which would lose their order.
  void vet_attribute() {
    if (peek().kind == Token::Name && (peek(1).is('>') || peek(1).is(',')))
      fail_at(peek().location, "'{}' is no value that an attribute can have in ONNX text", peek().text);
    for (size_t i = 1; peek().is('[') && (peek(i).kind == Token::Number || peek(i).is(',')); ++i)
      reals_ = reals_ || peek(i).text.find_first_of(".eE") != std::string::npos;
  }

  void nest(const Token& mark) {
    const char c = mark.text[0];
    if (std::string_view("<([{").find(c) != std::string_view::npos) {
      if (std::ssize(open_) >= nesting_limit_)
        fail_at(mark.location, "brackets are nested more than {} deep (--max-nesting)", nesting_limit_);
      starts_node_ = starts_node_ || (open_.empty() && c == '{');
      if (open_.empty() && c == '<') {
        in_header_ = next_ == 0 || tokens_[next_ - 1].is('}');
        in_defaults_ = !in_header_ && !tokens_[next_ - 1].is(')');
      }
      open_ += c;
    } else if (std::string_view(">)]}").find(c) != std::string_view::npos) {
      if (c == '>' && next_ > 0 && tokens_[next_ - 1].is('=')) return;
      if (open_.empty()) fail_at(mark.location, "this '{}' closes nothing", c);
      open_.pop_back();
      if (open_.empty()) in_header_ = in_defaults_ = false;
      // Attributes may stand before a node's inputs or after them.
      if (open_ == "{") starts_node_ = (c == ')' && !peek(1).is('<')) || (c == '>' && !peek(1).is('('));
    }
    if ((c == ',' && open_.ends_with('<')) || c == '>') reals_ = false;
  }

  std::string stand_in(const std::string& name) {
    if (!name.empty() && std::all_of(name.begin(), name.end(), is_name_character) &&
        std::isdigit(static_cast<unsigned char>(name[0])) == 0)
      return name;
    const auto [entry, added] = stand_ins_.emplace(name, fmt::format("quoted__{}", stand_ins_.size()));
    if (added) result_.names[entry->second] = name;
    return entry->second;
  }

  std::vector<Token> tokens_;
  Token end_;
  int nesting_limit_;
  size_t next_ = 0;
  std::string open_;          ///< The brackets that are open, outermost first.
  bool in_header_ = false;    ///< Of the model or of a function.
  bool in_defaults_ = false;  ///< The attributes after a function's name.
  bool starts_node_ = false;
  bool reals_ = false;
  std::map<std::string, std::string> stand_ins_;
  int line_ = 1;
  size_t line_start_ = 0;
  OlderText result_;
};

}  // namespace

OlderText to_older_text(std::string_view text, int nesting_limit) {
  return Rewriter(text, nesting_limit).run();
}

}  // namespace ptolab::graphs
