#include "support/error.h"

#include <algorithm>
#include <mutex>
#include <set>

namespace ptolab {

const char* lasting_name(std::string_view name) {
  static std::mutex guard;
  static std::set<std::string, std::less<>> names;
  const std::scoped_lock lock(guard);
  return names.emplace(name).first->c_str();
}

std::string_view line_of(std::string_view text, int line) {
  if (line < 1) return {};
  for (int skipped = 1; skipped < line; ++skipped) {
    const size_t end = text.find('\n');
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + 1);
  }
  return text.substr(0, text.find_first_of("\r\n"));
}

void InputError::attach(std::string_view file_name, std::string_view text) {
  if (!file.empty()) return;
  file = file_name;
  source_line = line_of(text, location.line);
}

std::string InputError::render(std::string_view severity) const {
  std::string where = file.empty() ? "ptolab" : file;
  if (location.line > 0) where += fmt::format(":{}:{}", location.line, std::max(location.column, 1));
  std::string text = fmt::format("{}: {}: {}\n", where, severity, what());
  if (source_line.empty()) return text;

  constexpr size_t kContext = 100;
  const size_t column = std::min<size_t>(std::max(location.column, 1) - 1, source_line.size());
  const size_t start = column > kContext ? column - kContext : 0;
  std::string shown = source_line.substr(start, 2 * kContext);
  std::replace_if(shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }, ' ');
  return text + fmt::format("{}\n{}^\n", shown, std::string(column - start, ' '));
}

}  // namespace ptolab
