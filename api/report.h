// What a command gives back. It prints nothing, and throws InputError, FileConflict or MissingError.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "support/error.h"
#include "support/progress_bar.h"

namespace ptolab::api {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFaulty = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitMissing = 3;
inline constexpr int kExitInternal = 70;

/// Whom a report is for. The functions get its parts as they arise, since a command may take hours, or throw
/// after a warning.
struct Audience {
  using Listener = std::function<void(std::string_view)>;

  bool wants_json = false;
  Listener on_text = [](std::string_view) {};
  Listener on_diagnostic = [](std::string_view) {};
  std::function<void(const Progress&)> on_progress = [](const Progress&) {};
};

struct Report {
  explicit Report(Audience whom) : audience(std::move(whom)) {}

  /// Each adds to `text` only if the audience wants that form.
  template <class... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    if (!audience.wants_json) add_text(fmt::format(format, std::forward<Args>(args)...));
  }
  void say_json(const nlohmann::ordered_json& object);
  void describe(const auto& result) {
    audience.wants_json ? say_json(to_json(result)) : add_text(to_text(result));
  }

  /// `lines` ends in a newline.
  void diagnose(std::string_view lines);
  void warn(const std::vector<std::string>& warnings);
  /// Ends with `exit_status`, and says why as `where: error: message`.
  void reject(int exit_status, std::string_view where, std::string_view message);
  /// Faulty, if any threshold was missed.
  void miss(const std::vector<std::string>& thresholds);

  Audience audience;
  int status = kExitDone;
  std::string text;         ///< For people, or one JSON object.
  std::string diagnostics;  ///< Errors, findings and warnings.

 private:
  void add_text(std::string_view more);
};

template <class Result>
struct ReportOf : Report {
  using Report::Report;
  Result result;
};

}  // namespace ptolab::api
