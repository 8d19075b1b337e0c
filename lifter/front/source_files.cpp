#include "lifter/front/source_files.h"

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>

#include <algorithm>

#include "lifter/front/own_headers.h"
#include "lifter/front/spellings.h"
#include "support/hash.h"

namespace ptolab::lifter {
namespace {

using llvm::vfs::Status;

class HeldFile final : public llvm::vfs::File {
 public:
  HeldFile(Status status, std::string_view text) : status_(std::move(status)), text_(text) {}

  llvm::ErrorOr<Status> status() override { return status_; }
  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> getBuffer(const llvm::Twine& name, int64_t, bool,
                                                               bool) override {
    return llvm::MemoryBuffer::getMemBufferCopy(text_, name);
  }
  std::error_code close() override { return {}; }

 private:
  Status status_;
  std::string_view text_;
};

Status made_up(const std::string& path, llvm::sys::fs::file_type type) {
  return {path, llvm::vfs::getNextVirtualUniqueID(), {}, 0, 0, 0, type, llvm::sys::fs::all_read};
}

}  // namespace

SourceFiles::SourceFiles(const LiftRequest& request)
    : ProxyFileSystem(llvm::vfs::getRealFileSystem()), request_(request) {
  for (const auto& [path, text] : request.files) {
    entries_.emplace(
        path, Entry{made_up(path, llvm::sys::fs::file_type::regular_file), text, in_standard_spelling(text)});
    const std::string folder = llvm::sys::path::parent_path(path).str();
    if (!folder.empty() && !ProxyFileSystem::status(folder))
      entries_.emplace(folder, Entry{made_up(folder, llvm::sys::fs::file_type::directory_file)});
  }
}

bool SourceFiles::is_systems(std::string_view path) const {
  const auto holds_it = [&](const std::string& folder) { return path.starts_with(folder); };
  return std::ranges::any_of(system_folders_, holds_it) && !entries_.contains(std::string(path));
}

bool SourceFiles::is_users(std::string_view path) const {
  return !path.starts_with(kOwnRoot) && !is_systems(path);
}

SourceFiles::Entry SourceFiles::read(const std::string& path) {
  if (path.starts_with(kOwnRoot)) {
    if (const std::optional<std::string> text = own_header(path))
      return {made_up(path, llvm::sys::fs::file_type::regular_file),
              {},
              hidden_from(request_.settings.definitions, *text)};
    if (path.ends_with("..") || path.find("../") != std::string::npos)
      return {std::make_error_code(std::errc::no_such_file_or_directory)};
    return {made_up(path, llvm::sys::fs::file_type::directory_file)};
  }
  const llvm::ErrorOr<Status> status = ProxyFileSystem::status(path);
  if (!status) files_read_[path];
  if (!status || status->isDirectory()) return {status};
  if (!status->isRegularFile()) return {std::make_error_code(std::errc::invalid_argument)};
  if (status->getSize() > static_cast<uint64_t>(request_.most_text_bytes))
    return {std::make_error_code(std::errc::file_too_large)};
  const auto bytes = llvm::MemoryBuffer::getFile(path);
  if (!bytes) return {bytes.getError()};
  const std::string text = (*bytes)->getBuffer().str();
  files_read_[path] = hash_of(text);
  return {status, text, in_standard_spelling(text)};
}

SourceFiles::Entry& SourceFiles::entry_for(const std::string& path) {
  const auto found = entries_.find(path);
  return (found != entries_.end() ? found : entries_.emplace(path, read(path)).first)->second;
}

llvm::ErrorOr<Status> SourceFiles::status(const llvm::Twine& path) {
  if (is_systems(path.str())) return ProxyFileSystem::status(path);
  const Entry& entry = entry_for(path.str());
  if (!entry.status) return entry.status.getError();
  return Status::copyWithNewSize(*entry.status, entry.standard.size());
}

llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> SourceFiles::openFileForRead(const llvm::Twine& path) {
  if (is_systems(path.str())) return ProxyFileSystem::openFileForRead(path);
  const llvm::ErrorOr<Status> found = status(path);
  if (!found) return found.getError();
  if (found->isDirectory()) return std::make_error_code(std::errc::is_a_directory);
  return std::make_unique<HeldFile>(*found, entry_for(path.str()).standard);
}

bool SourceFiles::mentions(std::string_view word) const {
  const auto holds = [&](const std::string& text) { return text.find(word) != std::string::npos; };
  return std::ranges::any_of(request_.settings.definitions, holds) ||
         std::ranges::any_of(entries_, [&](const auto& entry) { return holds(entry.second.written); });
}

std::string_view SourceFiles::line(const std::string& path, int number) {
  const auto found = entries_.find(path);
  if (found == entries_.end()) return {};
  std::vector<std::string_view>& lines = found->second.lines;
  for (llvm::StringRef rest = lines.empty() ? llvm::StringRef(found->second.written) : ""; !rest.empty();) {
    const auto [first, others] = rest.split('\n');
    lines.push_back(first.rtrim('\r'));
    rest = others;
  }
  return number >= 1 && number <= std::ssize(lines) ? lines[number - 1] : std::string_view();
}

void SourceFiles::append(const CppFile& file, const std::string& text) {
  entries_.at(file.path).standard = in_standard_spelling(file.text) + text;
}

}  // namespace ptolab::lifter
