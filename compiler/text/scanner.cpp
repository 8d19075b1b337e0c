#include "compiler/text/scanner.h"

#include <charconv>

#include "compiler/ir/strings.h"

namespace ptolab {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_word(char c) { return is_letter(c) || is_digit(c); }
bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

}  // namespace

void Scanner::advance() {
  const char c = text_[at_++];
  if (c == '\n' || (c == '\r' && current() != '\n')) {
    ++line_;
    line_start_ = at_;
  }
}

void Scanner::skip_blanks() {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  for (;;) {
    const char c = current();
    if (c == ' ' || c == '\n' || c == '\t' || c == '\r' || c == '\f') {
      advance();
    } else if (c == '/' && text_.substr(at_).starts_with("//")) {
      at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    } else if (c == kNoBreakSpace[0] && text_.substr(at_).starts_with(kNoBreakSpace)) {
      at_ += kNoBreakSpace.size();
    } else {
      return;
    }
  }
}

Location Scanner::location() {
  skip_blanks();
  return {line_, static_cast<int>(at_ - line_start_) + 1};
}

bool Scanner::at_end() {
  skip_blanks();
  return at_ >= text_.size();
}

char Scanner::peek() {
  skip_blanks();
  return current();
}

bool Scanner::accept(std::string_view token) {
  if (peek() != token[0] || !text_.substr(at_).starts_with(token)) return false;
  const size_t end = at_ + token.size();
  if (is_word(token.back()) && end < text_.size() && (is_word(text_[end]) || text_[end] == '.')) return false;
  at_ = end;
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) expected(fmt::format("'{}'", token));
}

bool Scanner::accept_adjacent(char c) {
  if (current() != c) return false;
  ++at_;
  return true;
}

void Scanner::expected(std::string_view what) {
  const Location where = location();
  if (at_end()) fail_at(where, "expected {}, but the file ends", what);
  const auto byte = static_cast<unsigned char>(current());
  if (byte < ' ' || byte > '~') fail_at(where, "expected {}, but found the byte 0x{:02X}", what, byte);
  const size_t start = at_++;
  take_word(".");
  fail_at(where, "expected {}, but found '{}'", what, text_.substr(start, std::min<size_t>(at_ - start, 60)));
}

std::string_view Scanner::take_word(std::string_view extra_characters) {
  const size_t start = at_;
  while (is_word(current()) || is_one_of(current(), extra_characters)) {
    if (text_.substr(at_).starts_with("->")) break;
    ++at_;
  }
  return text_.substr(start, at_ - start);
}

std::string_view Scanner::identifier(std::string_view what) {
  if (!is_letter(peek())) expected(what);
  return take_word(".$");
}

std::string_view Scanner::name_after(char sigil) {
  if (peek() != sigil) expected(fmt::format("a name that starts with '{}'", sigil));
  ++at_;
  const std::string_view name = take_word(".$-");
  if (name.empty()) expected(fmt::format("a name after '{}'", sigil));
  return name;
}

std::string Scanner::symbol() {
  const Location where = location();
  if (!text_.substr(at_).starts_with("@\"")) return std::string(name_after('@'));
  const size_t start = ++at_;
  skip_string();
  if (at_ - start == 2) fail_at(where, "a name cannot be empty");
  try {
    return symbol_name(bytes_of_literal(text_.substr(start, at_ - start)));
  } catch (InputError& error) {
    error.location = where;
    throw;
  }
}

int64_t Scanner::decimal() {
  skip_blanks();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
  if (error != std::errc()) expected("an integer of at most 64 bits");
  at_ = end - text_.data();
  return value;
}

std::string_view Scanner::number() {
  skip_blanks();
  const size_t start = at_;
  accept_adjacent('-');
  if (!is_digit(current())) expected("a number");
  const std::string_view digits = take_word(".");
  if (!digits.starts_with("0x") && is_one_of(digits.back(), "eE") &&
      (accept_adjacent('-') || accept_adjacent('+')))
    take_word("");
  return text_.substr(start, at_ - start);
}

void Scanner::skip_string() {
  const Location where = location();
  for (++at_; current() != '"'; ++at_) {
    if (current() == '\\') ++at_;
    if (at_ >= text_.size() || current() == '\n') fail_at(where, "this string has no closing quote");
  }
  ++at_;
}

void Scanner::skip_brackets() {
  const Location where = location();
  int depth = 0;
  do {
    const char c = peek();
    if (at_end()) fail_at(where, "this bracket is never closed");
    if (c == '"') {
      skip_string();
    } else if (!accept("->")) {
      depth += is_one_of(c, "([{<") ? 1 : is_one_of(c, ")]}>") ? -1 : 0;
      ++at_;
    }
  } while (depth > 0);
}

std::string_view Scanner::attribute_value() {
  const char first = peek();
  const size_t start = at_;
  if (first == '"') {
    skip_string();
  } else if (first == '-' || is_digit(first)) {
    number();
  } else if (text_.substr(at_).starts_with("@\"")) {
    symbol();
  } else {
    if (is_one_of(first, "#@!")) ++at_;
    take_word(".$");
    if (is_one_of(current(), "([{<")) skip_brackets();
  }
  if (at_ == start) expected("an attribute");
  return text_.substr(start, at_ - start);
}

void Scanner::attributes(Attributes& into) {
  if (!accept("{")) return;
  list("}", [&] {
    const Location where = location();
    const std::string_view name =
        peek() == '"' ? payload_of(attribute_value()) : identifier("an attribute's name");
    std::string text;
    if (accept("=")) {
      text =
          name == "peer_func" && peek() == '@' ? symbol_attribute(symbol()) : std::string(attribute_value());
      if (accept(":")) text += fmt::format(" : {}", attribute_value());
    }
    if (const std::string* earlier = into.find(name); earlier != nullptr && *earlier != text)
      fail_at(where, "the attribute '{}' is given twice, with different values", name);
    into.set(name, std::move(text));
  });
}

void Scanner::skip_location() {
  if (!accept("loc")) return;
  if (peek() != '(') expected("'('");
  skip_brackets();
}

}  // namespace ptolab
