#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

namespace ptolab {

/// The bytes of a file. One larger than `max_bytes` is refused, naming `limit_name`.
std::string read_file(const std::string& path, int64_t max_bytes, std::string_view limit_name);

/// As read_file, for text: a byte-order mark is dropped, and the encoding that it names becomes UTF-8.
std::string read_text_file(const std::string& path, int64_t max_bytes = int64_t{64} << 20,
                           std::string_view limit_name = "the limit for text files");

/// Whether a file is there that does not begin with `mark`. This does not make it an input of the command.
bool is_foreign_file(const std::string& path, std::string_view mark);

/// A file that appears whole on commit() or not at all: written to a temporary name, synced, renamed.
/// Devices and pipes, which cannot be renamed over, are written directly. Within a command, an input or
/// another output is refused: see FileClaims.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Never throws: a failure is reported by commit().
  void write(std::string_view bytes);
  void commit();

 private:
  std::string path_;
  std::string claim_;
  std::string target_;
  std::string temporary_;
  std::FILE* stream_ = nullptr;
  int error_ = 0;
};

void write_file(const std::string& path, std::string_view bytes);

/// Keeps other processes that take one from reading and rewriting the same file meanwhile. It locks the
/// file's folder, since the file itself is replaced. While it lives, the command may replace this input.
class UpdateLock {
 public:
  explicit UpdateLock(const std::string& path);
  UpdateLock(const UpdateLock&) = delete;
  UpdateLock& operator=(const UpdateLock&) = delete;
  ~UpdateLock();

 private:
  std::string claim_;
  int folder_;
};

}  // namespace ptolab
