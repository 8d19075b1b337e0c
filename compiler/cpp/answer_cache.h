// Keeps the lifter's answers in the user's cache folder.
#pragma once

#include "compiler/cpp/lifting.h"

namespace ptolab {

/// The entry for one request to one lifter. Several processes may use it at once. A cache that is damaged,
/// read-only or absent only costs time.
class AnswerCache {
 public:
  AnswerCache(const LiftRequest& request, const std::string& lifter);

  /// Nothing unless every file that the answer depends on is as it was.
  std::optional<LiftAnswer> find() const;
  void store(const std::string& encoded_answer) const;

 private:
  uintmax_t most_bytes_;
  std::string folder_;  ///< Empty if there is none.
  std::string path_;
};

}  // namespace ptolab
