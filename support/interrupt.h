// Lets a program that embeds the library, such as Python, stop a long computation.
#pragma once

#include <functional>

namespace ptolab {

/// Long loops call this often. It is cheap, and throws whatever the thread's InterruptScope throws.
void check_interrupt();

/// While it lives, check_interrupt() on this thread calls `check`, at most 20 times a second. Forked
/// processes do not call it.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> check);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  friend void check_interrupt();

  std::function<void()> check_;
  InterruptScope* outer_;
  int process_;
  double due_s_ = 0;
};

}  // namespace ptolab
