#pragma once

#include <map>
#include <string>

namespace ptolab {

/// While it lives, read_file and OutputFile on this thread use `contents` for the paths that it has. A
/// program that embeds the library passes text and arrays this way, without touching a disk.
class MemoryFiles {
 public:
  MemoryFiles();
  MemoryFiles(const MemoryFiles&) = delete;
  MemoryFiles& operator=(const MemoryFiles&) = delete;
  ~MemoryFiles();

  /// Null if `path` is an ordinary one.
  static std::string* find(const std::string& path);

  std::map<std::string, std::string> contents;

 private:
  MemoryFiles* outer_;
};

}  // namespace ptolab
