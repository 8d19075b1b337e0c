#include "compiler/cpp/answer_cache.h"

#include <algorithm>
#include <filesystem>

#include "support/files.h"
#include "support/hash.h"
#include "support/limits.h"
#include "support/read_log.h"
#include "support/user_cache.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

/// Answers are small, and each new one lists the others, so they get only a part of the cache's size.
constexpr uintmax_t kPartsOfCache = 16;

/// Looking at a file does not make it an input of the command, since the answer may be out of date.
std::string peek_at(const std::string& path) {
  const FileClaims unclaimed;
  const ReadLog unlisted;
  return read_file(path, half_of_memory(), "half of the memory");
}

bool is_unchanged(const std::pair<const std::string, std::string>& file) {
  const auto& [path, hash] = file;
  std::error_code ignored;
  // What was absent may be a folder of -I, in which clang then looked for nothing.
  if (hash.empty()) return !fs::exists(path, ignored);
  return fs::is_regular_file(path, ignored) && hash_of(peek_at(path)) == hash;
}

bool has_relative_path(const LiftRequest& request) {
  const auto is_relative = [](const std::string& path) { return !path.starts_with('/'); };
  return std::ranges::any_of(request.files, is_relative, &CppFile::path) ||
         std::ranges::any_of(request.settings.include_folders, is_relative);
}

}  // namespace

AnswerCache::AnswerCache(const LiftRequest& request, const std::string& lifter)
    : most_bytes_(most_cached_bytes() / kPartsOfCache) {
  try {
    folder_ = user_cache_folder("lifted");
  } catch (const InputError&) {
    return;
  }
  std::error_code ignored;
  const std::string start = has_relative_path(request) ? fs::current_path(ignored).string() : "";
  path_ = folder_ + "/" + cache_key({encoded(request), stamp_of(lifter), start});
}

// An entry is the hash of the answer, a line break, and the answer.
std::optional<LiftAnswer> AnswerCache::find() const try {
  std::error_code ignored;
  if (!fs::is_regular_file(path_, ignored)) return std::nullopt;
  const std::string entry = peek_at(path_);
  const std::string_view bytes = std::string_view(entry).substr(entry.find('\n') + 1);
  if (!entry.starts_with(hash_of(bytes))) return std::nullopt;
  LiftAnswer answer = decode_answer(bytes);
  if (!std::ranges::all_of(answer.files_read, is_unchanged)) return std::nullopt;
  fs::last_write_time(path_, fs::file_time_type::clock::now(), ignored);
  return answer;
} catch (const InputError&) {
  return std::nullopt;
}

void AnswerCache::store(const std::string& encoded_answer) const try {
  if (folder_.empty()) return;
  write_file(path_, hash_of(encoded_answer) + '\n' + encoded_answer);
  drop_oldest(folder_, most_bytes_);
} catch (const InputError&) {
  return;
}

}  // namespace ptolab
