#pragma once

#include <fmt/core.h>

#include <compare>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace ptolab {

struct Origin;

/// A place in a source file. Lines and columns count from 1; line 0 is "nowhere".
struct Location {
  int line = 0;
  int column = 0;
  /// From lasting(), where a kernel spans files. Null for the text that the reader was given.
  const Origin* origin = nullptr;

  bool operator==(const Location&) const = default;
};

/// What a line of C++ belongs to. Each call that was inlined gives the lines of its function a new one.
struct Origin {
  std::string file;
  std::string source_line;
  std::string function;
  Location caller;  ///< Nowhere for the kernel's entry.
};

/// A copy that lives as long as the program, so that a Location stays small. Equal ones share an address.
const Origin* lasting(const Origin& origin);
const char* lasting_name(std::string_view name);

/// The order of the source: by the outermost call, and then by those within it.
std::strong_ordering operator<=>(const Location& a, const Location& b);
/// For a message: "line 12", or "line 31 of flags.h (from line 122)". Files are named where they differ from
/// the entry's.
std::string line_name(Location where);

/// The user's mistake: bad input or usage. Exit status 2.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& message, Location where = {})
      : std::runtime_error(message),
        location(where),
        file(where.origin == nullptr ? "" : where.origin->file),
        source_line(where.origin == nullptr ? "" : where.origin->source_line) {}

  /// Names the file that `location` is in and keeps its line, unless a file is named already.
  void attach(std::string_view file_name, std::string_view text);
  /// `file:line:col: error: message`, then the source line, a caret, and a note for each inlined call.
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
