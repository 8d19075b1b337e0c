#include "compiler/graph/onnx/tokeniser.h"

#include <cctype>

namespace ptolab::graphs {
namespace {

bool is_name_character(unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); }

bool continues_number(char last, char c) {
  return c == '.' || ((c == '-' || c == '+') && (last == 'e' || last == 'E'));
}

}  // namespace

char OnnxTokeniser::take() {
  const char c = text_[at_++];
  ++here_.column;
  if (c == '\n' || (c == '\r' && peek() != '\n')) here_ = {here_.line + 1, 1};
  return c;
}

std::string OnnxTokeniser::rest_of_string() {
  std::string text;
  while (at_ < text_.size()) {
    const char c = take();
    if (c == '"') return text;
    text += c == '\\' && at_ < text_.size() ? take() : c;
  }
  fail_at(token_start_, "this string has no closing quote");
}

OnnxToken OnnxTokeniser::next() {
  for (bool in_comment = false; at_ < text_.size(); take()) {
    in_comment = peek() == '#' || (in_comment && peek() != '\n' && peek() != '\r');
    if (!in_comment && std::isspace(static_cast<unsigned char>(peek())) == 0) break;
  }
  if (at_ == text_.size()) return {OnnxToken::End, "", token_start_};
  token_start_ = here_;
  const char first = take();
  if (first == '"') return {OnnxToken::Quoted, rest_of_string(), token_start_};
  OnnxToken token{OnnxToken::Mark, {first}, token_start_};
  if (token.is("<>()[]{},=:?*.@")) return token;
  if (!is_name_character(first) && first != '-')
    fail_at(token_start_, "the byte 0x{:02X} has no meaning in ONNX text", static_cast<unsigned char>(first));
  token.kind = first == '-' || (first >= '0' && first <= '9') ? OnnxToken::Number : OnnxToken::Name;
  while (is_name_character(peek()) ||
         (token.kind == OnnxToken::Number && continues_number(token.text.back(), peek())))
    token.text += take();
  return token;
}

}  // namespace ptolab::graphs
