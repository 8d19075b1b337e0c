// Results by key, in a file that only grows, so that a kill or a full disk loses at most the entry being
// written. Each line carries a checksum, and one that fails it is passed over.
#pragma once

#include <map>
#include <string>

namespace ptolab {

class Journal {
 public:
  /// Makes the file if there is none. Throws InputError if it is something else, or another process has it.
  /// `option` is the one with which the user chooses another file.
  explicit Journal(std::string path, std::string_view option = "--journal");
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  const std::string* find(const std::string& key) const;
  /// `key` has no space, and neither has a line break. Throws InputError if it cannot be written.
  void add(const std::string& key, std::string value);
  bool empty() const { return entries_.empty(); }
  void remove_file();

 private:
  void load(std::string_view option);
  void append(std::string_view bytes);

  std::string path_;
  int file_ = -1;
  std::map<std::string, std::string> entries_;
};

}  // namespace ptolab
