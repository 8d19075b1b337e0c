#include "hw/toolchain/build_cache.h"

#include <algorithm>
#include <filesystem>

#include "support/error.h"
#include "support/file_claims.h"
#include "support/hash.h"
#include "support/number_in.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kDefaultMebibytes = 2048;
/// An entry used since then may be about to be opened by another process.
constexpr std::chrono::minutes kInUse{30};

uintmax_t most_bytes() {
  const std::optional<std::string> text = environment_variable("PTOLAB_BUILD_CACHE_MIB");
  if (!text) return kDefaultMebibytes << 20;
  const std::optional<uint32_t> mebibytes = number_in<uint32_t>(*text);
  if (!mebibytes) fail("PTOLAB_BUILD_CACHE_MIB must be a number, but is '{}'", *text);
  return uintmax_t{*mebibytes} << 20;
}

std::string hash_of_all(const std::vector<std::string>& inputs) {
  std::string joined;
  for (const std::string& input : inputs) joined += fmt::format("{}:{}", input.size(), input);
  return hash_of(joined);
}

/// Another process may remove an entry meanwhile, which only ends the listing early.
template <class Iterator, class Visit>
void list(const fs::path& folder, Visit&& visit) {
  std::error_code error;
  for (Iterator entry(folder, error); !error && entry != Iterator(); entry.increment(error)) visit(*entry);
}

void drop_oldest(const fs::path& folder, uintmax_t allowed) {
  std::error_code error;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  list<fs::directory_iterator>(folder, [&](const fs::directory_entry& entry) {
    entries.emplace_back(entry.last_write_time(error), entry.path());
  });
  std::sort(entries.rbegin(), entries.rend());
  uintmax_t bytes = 0;
  for (const auto& [used, path] : entries) {
    list<fs::directory_iterator>(path, [&](const fs::directory_entry& file) {
      if (const uintmax_t size = file.file_size(error); !error) bytes += size;
    });
    if (bytes > allowed && fs::file_time_type::clock::now() - used > kInUse) fs::remove_all(path, error);
  }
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

std::string cached_build(const std::vector<std::string>& inputs, std::string_view name,
                         const std::function<void(const ScratchFolder&)>& build) {
  const uintmax_t allowed = most_bytes();
  const fs::path folder = user_cache_folder("built");
  const fs::path entry = folder / hash_of_all(inputs);
  const fs::path product = entry / name;
  std::error_code error;
  if (!fs::exists(product, error)) {
    const ScratchFolder scratch(folder.string());
    build(scratch);
    if (!fs::exists(scratch.file(name), error))
      throw MissingError(fmt::format("the compiler reported success, but wrote no {}", name));
    // Losing a race is no failure: the winner built the same. An entry without its product is a damaged one.
    fs::rename(scratch.path(), entry, error);
    if (error && !fs::exists(product, error)) fs::rename(scratch.file(name), product, error);
    if (error) fail("cannot write {}: {}", product.string(), error.message());
    drop_oldest(folder, allowed);
  }
  fs::last_write_time(entry, fs::file_time_type::clock::now(), error);
  return product.string();
}

std::string find_host_compiler(std::string_view user) {
  for (const std::string& name :
       {environment_variable("CXX").value_or("c++"), std::string("g++"), std::string("clang++")})
    if (const std::optional<std::string> path = find_program(name)) return absolute_path(*path);
  throw MissingError(
      fmt::format("{} needs a C++ compiler, but none of CXX, c++, g++ and clang++ is on PATH", user));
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
  return hash_of_all(lines);
}

}  // namespace ptolab
