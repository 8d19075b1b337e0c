#include "support/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace ptolab {

ProgressBar::ProgressBar() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::show(const Progress& progress) {
  const auto& [done, total, note, forced] = progress;
  constexpr size_t kWidth = 30;
  if ((!on_terminal_ && !forced) || total == 0 || (Clock::now() < next_ && done < total)) return;
  next_ = Clock::now() + std::chrono::milliseconds(on_terminal_ ? 50 : 1000);
  const std::string line = fmt::format("[{:<{}}] {}/{}{}{}", std::string(kWidth * done / total, '#'), kWidth,
                                       done, total, note.empty() ? "" : "  ", note);
  std::fputs((on_terminal_ ? "\r" + line + "\033[K" : line + "\n").c_str(), stderr);
  drawn_ = on_terminal_;
}

void ProgressBar::clear() {
  if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace ptolab
