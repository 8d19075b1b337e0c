#include "support/error.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <tuple>
#include <vector>

#include "support/places.h"

namespace ptolab {
namespace {

std::string excerpt(const std::string& source_line, int column_number) {
  if (source_line.empty()) return {};
  constexpr size_t kContext = 100;
  const size_t column = std::min<size_t>(std::max(column_number, 1) - 1, source_line.size());
  const size_t start = column > kContext ? column - kContext : 0;
  std::string shown = source_line.substr(start, 2 * kContext);
  std::replace_if(shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }, ' ');
  return fmt::format("{}\n{}^\n", shown, std::string(column - start, ' '));
}

}  // namespace

const Origin* lasting(const Origin& origin) {
  using Order = decltype([](const Origin& a, const Origin& b) {
    return std::tie(a.caller.origin, a.caller.line, a.caller.column, a.source_line, a.function, a.file) <
           std::tie(b.caller.origin, b.caller.line, b.caller.column, b.source_line, b.function, b.file);
  });
  static std::mutex guard;
  static std::set<Origin, Order> origins;
  const std::scoped_lock lock(guard);
  return &*origins.insert(origin).first;
}

std::strong_ordering operator<=>(const Location& a, const Location& b) {
  if (a.origin == b.origin) return std::pair(a.line, a.column) <=> std::pair(b.line, b.column);
  const auto key = [](Location where) {
    const Origin none;
    const Origin& origin = where.origin == nullptr ? none : *where.origin;
    return std::tuple(origin.file, where.line, where.column, origin.function, origin.source_line);
  };
  const std::vector<Location> first = calls_to(a);
  const std::vector<Location> second = calls_to(b);
  return std::lexicographical_compare_three_way(first.begin(), first.end(), second.begin(), second.end(),
                                                [&](Location x, Location y) { return key(x) <=> key(y); });
}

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
  // Another compiler's report has its own places and excerpts.
  if (!file.empty() && std::string_view(what()).ends_with('\n')) return what();
  std::string where = file.empty() ? "ptolab" : file;
  if (location.line > 0) where += fmt::format(":{}:{}", location.line, std::max(location.column, 1));
  std::string text = fmt::format("{}: {}: {}\n", where, severity, what());
  text += excerpt(source_line, location.column);
  for (const Origin* callee = location.origin; callee != nullptr && callee->caller.line > 0;) {
    const Location call = callee->caller;
    text += fmt::format("{}:{}:{}: note: {} is called here\n", file_of(call), call.line,
                        std::max(call.column, 1), callee->function);
    callee = call.origin;
  }
  return text;
}

}  // namespace ptolab
