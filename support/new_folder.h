#pragma once

#include <filesystem>
#include <vector>

namespace ptolab {

/// Makes a folder and those above it. The ones that it made go with it if they are still empty, so that a
/// command which fails leaves nothing behind.
class NewFolder {
 public:
  /// Throws InputError.
  explicit NewFolder(const std::filesystem::path& folder);
  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;
  ~NewFolder();

 private:
  std::vector<std::filesystem::path> made_;  ///< Innermost first.
};

}  // namespace ptolab
