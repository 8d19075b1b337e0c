#pragma once

#include <llvm/Support/VirtualFileSystem.h>

#include <set>

#include "compiler/cpp/lifting.h"

namespace ptolab::lifter {

/// The files as clang sees them: our own headers, the request's files, and the user's headers in standard
/// spelling. Each is read once, so that every compile sees the same text.
class SourceFiles : public llvm::vfs::ProxyFileSystem {
 public:
  explicit SourceFiles(const LiftRequest& request);

  llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& path) override;
  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(const llvm::Twine& path) override;

  /// What lies there is neither rewritten nor recorded.
  void add_system_folder(const std::string& folder) { system_folders_.insert(folder + "/"); }
  /// Whether the file is neither one of ours nor the system's.
  bool is_users(std::string_view path) const;
  /// Whether the word stands in a -D, or in any file of the user's that has been read so far.
  bool mentions(std::string_view word) const;
  /// As written, or empty.
  std::string_view line(const std::string& path, int number);
  /// Adds text to the end of a file of the request, in place of what was added before.
  void append(const CppFile& file, const std::string& text);

  const std::map<std::string, std::string>& files_read() const { return files_read_; }

 private:
  struct Entry {
    llvm::ErrorOr<llvm::vfs::Status> status;
    std::string written;
    std::string standard;
    std::vector<std::string_view> lines;
  };

  bool is_systems(std::string_view path) const;
  Entry& entry_for(const std::string& path);
  Entry read(const std::string& path);

  const LiftRequest& request_;
  std::set<std::string> system_folders_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> files_read_;
};

}  // namespace ptolab::lifter
