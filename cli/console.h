// Where a command's JSON and diagnostics go: to the terminal, or to a caller in this process.
#pragma once

#include <string>
#include <string_view>

namespace ptolab {

/// Errors, findings and warnings, on standard error. `text` ends in a newline.
void print_diagnostic(std::string_view text);

/// While it lives, it gets what print_json and print_diagnostic would print on this thread.
class CapturedConsole {
 public:
  CapturedConsole();
  CapturedConsole(const CapturedConsole&) = delete;
  CapturedConsole& operator=(const CapturedConsole&) = delete;
  ~CapturedConsole();

  std::string json;
  std::string diagnostics;

 private:
  CapturedConsole* outer_;
};

}  // namespace ptolab
