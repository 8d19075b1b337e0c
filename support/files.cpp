#include "support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <random>

#include "support/error.h"
#include "support/file_claims.h"
#include "support/read_log.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};

/// A file that has no name until commit() gives it one, so that a kill leaves nothing behind. Null where the
/// system has no such files.
std::FILE* open_nameless(const fs::path& folder) {
  if (access("/proc/self/fd", X_OK) != 0) return nullptr;
  const int file = open(folder.empty() ? "." : folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  return file < 0 ? nullptr : fdopen(file, "wb");
}

}  // namespace

std::string read_file(const std::string& path, int64_t max_bytes, std::string_view limit_name) {
  const auto check_size = [&](uintmax_t size) {
    if (size > static_cast<uintmax_t>(max_bytes))
      fail("{} is larger than {} bytes ({})", path, max_bytes, limit_name);
  };
  const std::unique_ptr<std::FILE, Closer> stream(std::fopen(path.c_str(), "rb"));
  if (!stream) fail("cannot read {}: {}", path, std::strerror(errno));
  ReadLog::note(path);
  std::string bytes;
  std::error_code not_regular;
  if (const uintmax_t size = fs::file_size(path, not_regular); !not_regular) {
    check_size(size);
    bytes.reserve(size);
  }
  std::array<char, 1 << 16> chunk;
  while (const size_t got = std::fread(chunk.data(), 1, chunk.size(), stream.get())) {
    bytes.append(chunk.data(), got);
    check_size(bytes.size());
  }
  if (std::ferror(stream.get())) fail("cannot read {}: {}", path, std::strerror(errno));
  return bytes;
}

std::string read_text_file(const std::string& path, int64_t max_bytes, std::string_view limit_name) {
  std::string text = read_file(path, max_bytes, limit_name);
  // ICU counts in 32 bits.
  const auto size = static_cast<int32_t>(std::min<size_t>(text.size(), 1 << 30));
  UErrorCode status = U_ZERO_ERROR;
  const char* encoding = ucnv_detectUnicodeSignature(text.data(), size, nullptr, &status);
  // Converting UTF-8 would hide its bad bytes from the readers that refuse them.
  if (encoding != nullptr && std::string_view(encoding) != "UTF-8") {
    const icu::UnicodeString decoded(text.data(), size, encoding);
    if (decoded.isBogus() || std::cmp_less(size, text.size()))
      fail("{} is too large to convert from {}; save it as UTF-8", path, encoding);
    text.clear();
    decoded.toUTF8String(text);
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

bool is_foreign_file(const std::string& path, std::string_view mark) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  const std::unique_ptr<std::FILE, Closer> stream(std::fopen(path.c_str(), "rb"));
  std::string start(mark.size(), '\0');
  return !stream || std::fread(start.data(), 1, start.size(), stream.get()) != start.size() || start != mark;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)), claim_(FileClaims::begin_write(path_)) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path_, ignored);
  if (status.type() != fs::file_type::not_found && !fs::is_regular_file(status)) {
    stream_ = std::fopen(path_.c_str(), "wb");
  } else {
    // Renaming over a link would replace the link, not the file that it names.
    target_ = resolved_path(path_);
    temporary_ = fmt::format("{}.{:08x}.tmp", target_, std::random_device()());
    stream_ = open_nameless(fs::path(target_).parent_path());
    if (stream_ == nullptr) stream_ = std::fopen(temporary_.c_str(), "wbx");
  }
  if (stream_ == nullptr) {
    const int error = errno;
    FileClaims::drop_write(claim_);
    fail("cannot write {}: {}", path_, std::strerror(error));
  }
  if (!temporary_.empty() && fs::is_regular_file(status))
    fchmod(fileno(stream_), static_cast<mode_t>(status.permissions()));
}

OutputFile::~OutputFile() {
  FileClaims::drop_write(claim_);
  if (stream_ != nullptr) std::fclose(stream_);
  if (!temporary_.empty()) std::remove(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  if (error_ == 0 && std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) error_ = errno;
}

void OutputFile::commit() {
  FileClaims::commit_write(std::exchange(claim_, {}));
  const auto step = [&](int status) {
    if (status != 0 && error_ == 0) error_ = errno;
  };
  step(std::fflush(stream_));
  if (!temporary_.empty()) step(fsync(fileno(stream_)));
  if (error_ == 0 && !temporary_.empty() && access(temporary_.c_str(), F_OK) != 0)
    step(linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", fileno(stream_)).c_str(), AT_FDCWD,
                temporary_.c_str(), AT_SYMLINK_FOLLOW));
  step(std::fclose(std::exchange(stream_, nullptr)));
  if (error_ == 0 && !temporary_.empty()) step(std::rename(temporary_.c_str(), target_.c_str()));
  if (error_ != 0) fail("cannot write {}: {}", path_, std::strerror(error_));
  temporary_.clear();
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

UpdateLock::UpdateLock(const std::string& path)
    : claim_(FileClaims::begin_update(path)),
      folder_(open(resolved_path(path).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  // Where there are no locks, the last writer wins.
  while (folder_ >= 0 && flock(folder_, LOCK_EX) != 0 && errno == EINTR) continue;
}

UpdateLock::~UpdateLock() {
  FileClaims::end_update(claim_);
  if (folder_ >= 0) close(folder_);
}

}  // namespace ptolab
