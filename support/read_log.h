#pragma once

#include <set>
#include <string>
#include <utility>

#include "support/file_claims.h"

namespace ptolab {

/// While it lives, it lists the files that read_file opens on this thread: those that an input names as well
/// as the input itself.
class ReadLog {
 public:
  ReadLog() : outer_(std::exchange(current_, this)) {}
  ReadLog(const ReadLog&) = delete;
  ReadLog& operator=(const ReadLog&) = delete;
  ~ReadLog() { current_ = outer_; }

  /// For a file that is read by other means. It counts as an input of the command too.
  static void note(const std::string& path) {
    FileClaims::read(path);
    if (current_ != nullptr) current_->paths.insert(path);
  }

  std::set<std::string> paths;

 private:
  static inline thread_local ReadLog* current_ = nullptr;

  ReadLog* outer_;
};

}  // namespace ptolab
