#pragma once

#include <unistd.h>

#include <functional>
#include <utility>

#include "support/progress_bar.h"

namespace ptolab {

/// While it lives, it passes on how far the long loops of this thread have come. It keeps quiet in its first
/// half second, and in a forked worker.
class ProgressLog {
 public:
  explicit ProgressLog(std::function<void(const Progress&)> listener)
      : listener_(std::move(listener)), outer_(std::exchange(current_, this)) {}
  ProgressLog(const ProgressLog&) = delete;
  ProgressLog& operator=(const ProgressLog&) = delete;
  ~ProgressLog() { current_ = outer_; }

  static void note(size_t done, size_t total, const char* doing) {
    if (current_ != nullptr && total > 1 && Clock::now() >= current_->from_ && getpid() == current_->process_)
      current_->listener_({done, total, doing});
  }

 private:
  using Clock = std::chrono::steady_clock;

  static inline thread_local ProgressLog* current_ = nullptr;

  std::function<void(const Progress&)> listener_;
  ProgressLog* outer_;
  Clock::time_point from_ = Clock::now() + std::chrono::milliseconds(500);
  pid_t process_ = getpid();
};

}  // namespace ptolab
