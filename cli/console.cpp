#include "cli/console.h"

#include <fmt/core.h>

#include "cli/command.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

thread_local CapturedConsole* captured = nullptr;

}  // namespace

void print_json(const nlohmann::ordered_json& object) {
  std::string text = json_text_of(object, 2);
  if (captured != nullptr)
    captured->json = std::move(text);
  else
    fmt::print("{}\n", text);
}

void print_diagnostic(std::string_view text) {
  if (captured != nullptr)
    captured->diagnostics += text;
  else
    fmt::print(stderr, "{}", text);
}

CapturedConsole::CapturedConsole() : outer_(std::exchange(captured, this)) {}

CapturedConsole::~CapturedConsole() { captured = outer_; }

}  // namespace ptolab
