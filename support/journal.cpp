#include "support/journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "support/error.h"
#include "support/hash.h"

namespace ptolab {
namespace {

constexpr std::string_view kMagic = "ptolab-journal ";
constexpr std::string_view kHeader = "ptolab-journal 1";
constexpr size_t kChecksumDigits = 8;

std::string checksum(std::string_view entry) { return hash_of(entry).substr(0, kChecksumDigits) + ' '; }

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

}  // namespace

Journal::Journal(std::string path, std::string_view option)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (file_ < 0) fail("cannot write {}: {}", path_, std::strerror(errno));
  try {
    load(option);
  } catch (...) {
    close(file_);
    throw;
  }
}

Journal::~Journal() { close(file_); }

void Journal::load(std::string_view option) {
  if (struct stat status{}; fstat(file_, &status) != 0 || !S_ISREG(status.st_mode))
    fail("{} cannot be a journal, as it is not a regular file", path_);
  // Unlike flock's, this lock does not pass to forked workers.
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(file_, F_SETLK, &lock) != 0 && (errno == EACCES || errno == EAGAIN))
    fail("{} is in use by another run of ptolab", path_);

  std::string text;
  std::array<char, 1 << 16> chunk;
  for (ssize_t got = 0; (got = read(file_, chunk.data(), chunk.size())) != 0;) {
    if (got < 0 && errno != EINTR) fail("cannot read {}: {}", path_, std::strerror(errno));
    text.append(chunk.data(), std::max<ssize_t>(got, 0));
    if (!text.starts_with(kMagic) && !kMagic.starts_with(text))
      fail("{} is not a journal of ptolab's, so it is left alone; delete it, or give another {}", path_,
           option);
  }
  if (kHeader.starts_with(text)) return append(std::string(kHeader.substr(text.size())) + '\n');

  std::string_view rest = text;
  if (const std::string_view header = take_line(rest); header != kHeader)
    fail("{} is a journal of version {}, but this ptolab reads only version {}", path_,
         header.substr(kMagic.size(), 20), kHeader.substr(kMagic.size()));
  while (!rest.empty()) {
    const std::string_view line = take_line(rest);
    const std::string_view entry = line.substr(std::min(line.size(), kChecksumDigits + 1));
    const size_t space = entry.find(' ');
    if (space != std::string_view::npos && line.starts_with(checksum(entry)))
      entries_[std::string(entry.substr(0, space))] = entry.substr(space + 1);
  }
  if (!text.ends_with('\n')) append("\n");
}

void Journal::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("cannot write {}: {}", path_, std::strerror(errno));
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

const std::string* Journal::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

void Journal::add(const std::string& key, std::string value) {
  const std::string entry = key + ' ' + value;
  append(checksum(entry) + entry + '\n');
  entries_[key] = std::move(value);
}

void Journal::remove_file() { unlink(path_.c_str()); }

}  // namespace ptolab
