#include "hw/cpu/host_spelling.h"

#include <algorithm>
#include <cctype>

namespace ptolab {
namespace {

constexpr size_t kNone = std::string::npos;

/// `#` is for names that a macro pastes together.
bool is_name_part(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '#'; }

/// Where the comment or literal that starts at `at` ends; `at` itself if none starts there.
size_t end_of_inert(std::string_view text, size_t at) {
  const auto after = [&](std::string_view mark, size_t from) {
    return std::min(text.find(mark, from), text.size() - mark.size()) + mark.size();
  };
  const std::string_view rest = text.substr(at);
  if (rest.starts_with("//")) return after("\n", at);
  if (rest.starts_with("/*")) return after("*/", at + 2);
  if (const size_t open = rest.starts_with("R\"") ? rest.find('(') : kNone; open != kNone)
    return after(std::string(")").append(rest.substr(2, open - 2)).append("\""), at + open);
  const bool separates_digits = at > 0 && is_name_part(text[at - 1]);
  if (rest[0] != '"' && (rest[0] != '\'' || separates_digits)) return at;
  size_t end = at + 1;
  while (end < text.size() && text[end] != rest[0] && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

/// With blanks for comments, literals, line ends and the backslashes before those.
std::string only_code(const std::string& text) {
  std::string code(text.size(), ' ');
  for (size_t at = 0; at < text.size();) {
    const size_t end = end_of_inert(text, at);
    if (end == at && text[at] != '\\' && std::isspace(static_cast<unsigned char>(text[at])) == 0)
      code[at] = text[at];
    at = std::max(end, at + 1);
  }
  return code;
}

/// Where the name, with its scopes and template arguments, starts that ends before `end`.
size_t start_of_callee(std::string_view code, size_t end) {
  size_t at = end;
  const auto before_blanks = [&] { return at == 0 ? 0 : code.find_last_not_of(' ', at - 1) + 1; };
  const auto skip_brackets = [&](char open, char close) {
    if (!code.substr(0, at = before_blanks()).ends_with(close)) return;
    for (int depth = 0, round = 0; at > 0;) {
      const char c = code[--at];
      if (close != ')') round += (c == ')') - (c == '(');
      if (round == 0 && (depth += (c == close) - (c == open)) == 0) break;
    }
  };
  for (;; at -= 2) {
    skip_brackets('<', '>');
    skip_brackets('(', ')');  // A macro may make the name.
    while (at > 0 && is_name_part(code[at - 1])) --at;
    if (!code.substr(0, at).ends_with("::")) return at;
    if (at == 2 || code[at - 3] == ' ') return at - 2;
  }
}

}  // namespace

std::string in_host_spelling(std::string text) {
  const std::string code = only_code(text);
  const auto blank = [&](size_t from, size_t to) {
    for (size_t at = from; at < to; ++at)
      if (code[at] != ' ') text[at] = ' ';
  };
  constexpr std::string_view kOpen = "<<<", kClose = ">>>";
  for (size_t at = 0; (at = code.find('[', at)) != kNone; ++at) {
    const size_t end = code.find_first_of("[]", at + 1);
    std::string inside = code.substr(at + 1, end - at - 1);
    std::erase(inside, ' ');
    if (end != kNone && (inside == "aicore" || inside == "host,aicore" || inside == "aicore,host"))
      blank(at, end + 1);
  }
  // From the end, so that what is inserted moves nothing that is still to do.
  for (size_t open = code.rfind(kOpen); open != kNone;) {
    const size_t close = code.find(kClose, open), start = start_of_callee(code, open);
    const bool is_launch = close != kNone && !code.substr(start, open - start).starts_with("operator");
    if (is_launch) {
      blank(start, std::min(code.find_first_not_of('>', close), code.size()));
      text.insert(start, "ptolab_no_launch");
    }
    open = start == 0 ? kNone : code.rfind(kOpen, start - 1);
  }
  return text;
}

}  // namespace ptolab
