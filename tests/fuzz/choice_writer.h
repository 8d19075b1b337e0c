// What the generators of random kernels share: they spend a list of choices on lines of text.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <vector>

namespace ptolab::testing {

class ChoiceWriter {
 protected:
  explicit ChoiceWriter(const std::vector<uint16_t>& choices) : choices_(choices) {}

  bool has_choices() const { return next_ < choices_.size(); }
  int pick(size_t count) { return has_choices() ? static_cast<int>(choices_[next_++] % count) : 0; }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  std::string fresh() { return fmt::format("v{}", ++values_); }
  const std::string& text() const { return text_; }

 private:
  const std::vector<uint16_t>& choices_;
  size_t next_ = 0;
  int values_ = 0;
  std::string text_;
};

}  // namespace ptolab::testing
