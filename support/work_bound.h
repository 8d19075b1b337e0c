#pragma once

#include <cstdint>
#include <string_view>

namespace ptolab {

/// While one exists, spend_work() on this thread counts against it. The innermost one applies.
class WorkBound {
 public:
  /// `pass` must outlive the bound.
  WorkBound(std::string_view pass, int64_t units);
  WorkBound(const WorkBound&) = delete;
  WorkBound& operator=(const WorkBound&) = delete;
  ~WorkBound();

 private:
  friend void spend_work(int64_t units);

  std::string_view pass_;
  int64_t units_;
  int64_t left_;
  WorkBound* outer_;
};

/// Called in every loop of a pass that can run more often than its input has parts. Throws InputError, naming
/// the pass, once the bound is used up.
void spend_work(int64_t units = 1);

}  // namespace ptolab
