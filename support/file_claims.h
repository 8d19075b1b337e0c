// Keeps a command's outputs from replacing its inputs, or each other, however the paths are spelled.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ptolab {

/// Two uses of one file. It is no InputError, so that code which passes over a bad input does not go on.
class FileConflict : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The absolute path of the file that `path` names, which need not exist, with every link followed.
std::filesystem::path resolved_path(const std::string& path);

/// While it lives, it knows what this thread does with each regular file, and its functions throw
/// FileConflict. Without one they do nothing. read_file, OutputFile and UpdateLock call them.
class FileClaims {
 public:
  FileClaims();
  FileClaims(const FileClaims&) = delete;
  FileClaims& operator=(const FileClaims&) = delete;
  ~FileClaims();

  /// The user named `path` as an output, with `option`. It may be written once, and is never read.
  static void name_output(std::string_view option, const std::string& path);
  /// The user named `path` as an input, so not even a folder of ours may replace it.
  static void name_input(const std::string& path);
  /// A cache or an export: the command may look at a file there and then renew it.
  static void own_folder(const std::string& folder);

  static void read(const std::string& path);
  /// Returns the key for commit_write or drop_write.
  static std::string begin_write(const std::string& path);
  static void commit_write(const std::string& key);
  static void drop_write(const std::string& key);
  /// Until end_update gets the key that this returns, the file may be written although it is read.
  static std::string begin_update(const std::string& path);
  static void end_update(const std::string& key);

 private:
  struct Claim {
    std::string input;   ///< As it was spelled; empty if the file is none.
    std::string output;  ///< Likewise, after the option that named it.
    bool named_input = false;
    bool named_output = false;
    bool open = false;
    bool written = false;
    bool updating = false;
  };

  /// Null outside a command, and for a device, a pipe or a folder.
  static std::pair<const std::string, Claim>* find(const std::string& path);
  static Claim* claim_of(const std::string& key);
  bool owns(const std::string& key) const;

  FileClaims* outer_;
  std::map<std::string, Claim> claims_;                         ///< By resolved path.
  std::map<std::pair<uint64_t, uint64_t>, std::string> names_;  ///< The first such path of each inode.
  std::set<std::string> own_folders_;
};

}  // namespace ptolab
