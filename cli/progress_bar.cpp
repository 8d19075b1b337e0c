#include "cli/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace ptolab {

ProgressBar::ProgressBar(bool forced) : on_terminal_(isatty(STDERR_FILENO) != 0), forced_(forced) {}

void ProgressBar::show(size_t done, size_t total, const std::string& note) {
  constexpr size_t kWidth = 30;
  if ((!on_terminal_ && !forced_) || total == 0 || (Clock::now() < next_ && done < total)) return;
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
