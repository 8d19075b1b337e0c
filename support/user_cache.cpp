#include "support/user_cache.h"

#include <algorithm>
#include <filesystem>

#include "support/error.h"
#include "support/file_claims.h"
#include "support/hash.h"
#include "support/number_in.h"
#include "support/process.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kDefaultMebibytes = 2048;

/// Another process may remove an entry meanwhile, which only ends the listing early.
template <class Iterator, class Visit>
void list(const fs::path& folder, Visit&& visit) {
  std::error_code error;
  for (Iterator entry(folder, error); !error && entry != Iterator(); entry.increment(error)) visit(*entry);
}

}  // namespace

std::string user_cache_folder(std::string_view purpose) {
  fs::path root;
  if (const auto own = environment_variable("PTOLAB_CACHE_DIR"))
    root = *own;
  else if (const auto caches = environment_variable("XDG_CACHE_HOME"))
    root = fs::path(*caches) / "ptolab";
  else if (const auto home = environment_variable("HOME"))
    root = fs::path(*home) / ".cache/ptolab";
  else
    fail("there is no home folder to keep a cache in; set PTOLAB_CACHE_DIR");
  // The version is part of the path, so that releases never read each other's entries.
  const fs::path folder = fs::absolute(root) / purpose / "v1";
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make {}: {}; set PTOLAB_CACHE_DIR", folder.string(), error.message());
  FileClaims::own_folder(folder);
  return folder.string();
}

uintmax_t most_cached_bytes() {
  const std::optional<std::string> text = environment_variable("PTOLAB_BUILD_CACHE_MIB");
  if (!text) return kDefaultMebibytes << 20;
  const std::optional<uint32_t> mebibytes = number_in<uint32_t>(*text);
  if (!mebibytes) fail("PTOLAB_BUILD_CACHE_MIB must be a number, but is '{}'", *text);
  return uintmax_t{*mebibytes} << 20;
}

void drop_oldest(const std::string& folder, uintmax_t allowed, std::chrono::minutes spared) {
  std::error_code error;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  list<fs::directory_iterator>(folder, [&](const fs::directory_entry& entry) {
    entries.emplace_back(entry.last_write_time(error), entry.path());
  });
  std::sort(entries.rbegin(), entries.rend());
  uintmax_t bytes = 0;
  const auto add = [&](const fs::path& file) {
    const uintmax_t size = fs::file_size(file, error);
    if (!error) bytes += size;
    return !error;
  };
  for (const auto& [used, path] : entries) {
    if (!add(path)) list<fs::directory_iterator>(path, add);
    if (bytes > allowed && fs::file_time_type::clock::now() - used >= spared) fs::remove_all(path, error);
  }
}

std::string cache_key(const std::vector<std::string>& inputs) {
  std::string joined;
  for (const std::string& input : inputs) joined += fmt::format("{}:{}", input.size(), input);
  return hash_of(joined);
}

std::string stamp_of(const std::string& path) {
  std::vector<std::string> lines;
  std::error_code error;
  const auto add = [&](const fs::directory_entry& file) {
    if (file.is_regular_file(error))
      lines.push_back(fmt::format("{} {} {}", file.path().string(), file.file_size(error),
                                  file.last_write_time(error).time_since_epoch().count()));
  };
  const fs::path real = fs::weakly_canonical(path, error);
  add(fs::directory_entry(real, error));
  list<fs::recursive_directory_iterator>(real, add);
  std::sort(lines.begin(), lines.end());
  return cache_key(lines);
}

}  // namespace ptolab
