// Starting other programs: always with an argument vector, never through a shell.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ptolab {

struct ProcessOptions {
  /// After this the program and everything it started are killed. Zero waits for ever.
  std::chrono::milliseconds timeout{0};
  std::vector<std::string> environment;  ///< NAME=VALUE, on top of our own.
  std::string directory;                 ///< Empty for our own.
  /// Takes each whole line of standard output as it comes, out of the result. If it throws, the program is
  /// killed.
  std::function<void(std::string_view)> on_line;
};

struct ProcessResult {
  int exit_status = 0;  ///< -1 if a signal ended the program.
  int signal = 0;
  bool timed_out = false;
  std::string output;  ///< The first 16 MiB of standard output,
  std::string errors;  ///< and of standard error.

  bool succeeded() const { return exit_status == 0 && !timed_out; }
  /// "exited with status 1", "was killed by signal 11 (Segmentation fault)" or "timed out".
  std::string ending() const;
  /// The last line of standard error that has text, which is where most programs give their reason.
  std::string last_error_line() const;
};

/// Runs `arguments[0]`, looked up in PATH, with empty standard input, and waits for it. The program is killed
/// if we die first. Throws MissingError if it cannot be started.
ProcessResult run_process(const std::vector<std::string>& arguments, const ProcessOptions& options = {});

/// The path of an executable file: `name` itself if it has a slash, else the first match in PATH.
std::optional<std::string> find_program(std::string_view name);

/// The value of an environment variable; nothing if it is unset or empty.
std::optional<std::string> environment_variable(const char* name);

/// `path` as seen from any working directory.
std::string absolute_path(const std::string& path);

/// A new private folder, removed with its contents on destruction.
class ScratchFolder {
 public:
  /// Inside `parent`, or the system's folder for temporary files.
  explicit ScratchFolder(const std::string& parent = {});
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  std::string file(std::string_view name) const { return path_ + "/" + std::string(name); }
  /// Without the syncing of write_file, since the folder does not outlast a failure.
  void write(std::string_view name, std::string_view bytes) const;

 private:
  std::string path_;
};

}  // namespace ptolab
