#include "lifter/front/spellings.h"

#include <clang/Lex/Lexer.h>
#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace ptolab::lifter {
namespace {

struct Lexeme {
  clang::tok::TokenKind kind;
  size_t at;
  std::string_view text;
};

std::vector<Lexeme> lexemes_of(const std::string& text) {
  clang::LangOptions language;
  language.CPlusPlus = language.CPlusPlus11 = language.CPlusPlus14 = language.LineComment = 1;
  language.RawStringLiterals = 1;
  language.CUDA = 1;  // It has the same brackets for a launch.
  clang::Lexer lexer({}, language, text.data(), text.data(), text.data() + text.size());
  std::vector<Lexeme> lexemes;
  for (clang::Token token; lexer.LexFromRawLexer(token), token.isNot(clang::tok::eof);) {
    const size_t at = lexer.getCurrentBufferOffset() - token.getLength();
    lexemes.push_back({token.getKind(), at, std::string_view(text).substr(at, token.getLength())});
  }
  return lexemes;
}

/// The first lexeme of this kind after `open` that stands in no further parentheses, or the end.
size_t closing(const std::vector<Lexeme>& lexemes, size_t open, clang::tok::TokenKind kind) {
  int depth = 0;
  for (size_t i = open + 1; i < lexemes.size() && depth >= 0; ++i) {
    if (lexemes[i].kind == kind && depth == 0) return i;
    if (lexemes[i].kind == clang::tok::semi) break;
    depth += int{lexemes[i].kind == clang::tok::l_paren} - int{lexemes[i].kind == clang::tok::r_paren};
  }
  return lexemes.size();
}

/// The last lexeme of a list such as `[host, aicore]` that starts at `open`, or the end.
size_t end_of_core_list(const std::vector<Lexeme>& lexemes, size_t open) {
  bool names_core = false;
  for (size_t i = open + 1; i + 1 < lexemes.size(); i += 2) {
    names_core = names_core || lexemes[i].text == "aicore";
    if (lexemes[i].text != "aicore" && lexemes[i].text != "host") break;
    if (lexemes[i + 1].kind == clang::tok::r_square && names_core) return i + 1;
    if (lexemes[i + 1].kind != clang::tok::comma) break;
  }
  return lexemes.size();
}

}  // namespace

std::string in_standard_spelling(std::string text) {
  if (text.find("<<<") == std::string::npos && text.find("aicore") == std::string::npos) return text;
  const std::vector<Lexeme> lexemes = lexemes_of(text);
  const auto between = [&](size_t first, size_t last) {
    const size_t from = lexemes[first].at + lexemes[first].text.size();
    return text.substr(from, lexemes[last].at - from);
  };
  std::string result;
  size_t copied = 0;
  const auto rewrite = [&](size_t first, size_t last, const std::string& replacement) {
    result.append(text, copied, lexemes[first].at - copied).append(replacement);
    copied = lexemes[last].at + lexemes[last].text.size();
    return last;
  };
  for (size_t i = 0; i < lexemes.size(); ++i) {
    if (lexemes[i].kind == clang::tok::l_square) {
      const size_t last = end_of_core_list(lexemes, i);
      if (last == lexemes.size()) continue;
      std::string blanks = fmt::format("[{}]", between(i, last));
      std::ranges::replace_if(blanks, [](char c) { return c != '\n' && c != '\\'; }, ' ');
      i = rewrite(i, last, blanks);
    } else if (lexemes[i].kind == clang::tok::lesslessless && i > 0 && lexemes[i - 1].text != "operator") {
      const size_t middle = closing(lexemes, i, clang::tok::greatergreatergreater);
      if (middle + 1 >= lexemes.size() || lexemes[middle + 1].kind != clang::tok::l_paren) continue;
      const size_t last = closing(lexemes, middle + 1, clang::tok::r_paren);
      if (last == lexemes.size()) continue;
      i = rewrite(i, last,
                  fmt::format("{}), ::ptolab::launched({})", between(middle, last), between(i, middle)));
    }
  }
  return result.append(text, copied);
}

}  // namespace ptolab::lifter
