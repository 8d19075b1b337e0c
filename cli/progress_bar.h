#pragma once

#include <chrono>
#include <string>

namespace ptolab {

/// On standard error. A terminal gets one line that is redrawn and at last wiped; anything else gets a line
/// now and then, and only if `forced`.
class ProgressBar {
 public:
  explicit ProgressBar(bool forced);
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void show(size_t done, size_t total, const std::string& note = {});
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  const bool on_terminal_;
  const bool forced_;
  bool drawn_ = false;
  Clock::time_point next_{};
};

}  // namespace ptolab
