#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace ptolab {

/// A place in a source file. Lines and columns count from 1; line 0 is "nowhere".
struct Location {
  int line = 0;
  int column = 0;
  /// From lasting_name(), where a kernel spans files. Null for the text that the reader was given.
  const char* file = nullptr;
};

/// A copy of `name` that lives as long as the program, so that a Location stays small.
const char* lasting_name(std::string_view name);

/// The user's mistake: bad input or usage. Exit status 2.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& message, Location where = {})
      : std::runtime_error(message), location(where), file(where.file == nullptr ? "" : where.file) {}

  /// Names the file that `location` is in and keeps its line, unless a file is named already.
  void attach(std::string_view file_name, std::string_view text);
  /// `file:line:col: error: message`, then the source line and a caret.
  std::string render(std::string_view severity = "error") const;

  Location location;
  std::string file;
  std::string source_line;
};

/// The machine lacks a device or a toolchain. Exit status 3.
class MissingError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A bug in ptolab.
class InternalError : public std::logic_error {
  using std::logic_error::logic_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_at(Location where, fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...), where);
}

/// Line `line` of `text`, without its ending; empty if there is none.
std::string_view line_of(std::string_view text, int line);

}  // namespace ptolab
