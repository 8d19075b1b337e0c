#pragma once

#include <chrono>
#include <string>

namespace ptolab {

struct Progress {
  size_t done = 0;
  size_t total = 0;
  std::string note;
  bool forced = false;
};

/// On standard error. A terminal gets one line that is redrawn and at last wiped; anything else gets a line
/// now and then, and only if the progress is `forced`.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void show(const Progress& progress);
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  const bool on_terminal_;
  bool drawn_ = false;
  Clock::time_point next_{};
};

}  // namespace ptolab
