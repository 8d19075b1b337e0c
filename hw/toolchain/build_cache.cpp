#include "hw/toolchain/build_cache.h"

#include <filesystem>

#include "support/error.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

/// An entry used since then may be about to be opened by another process.
constexpr std::chrono::minutes kInUse{30};

}  // namespace

std::string cached_build(const std::vector<std::string>& inputs, std::string_view name,
                         const std::function<void(const ScratchFolder&)>& build) {
  const uintmax_t allowed = most_cached_bytes();
  const fs::path folder = user_cache_folder("built");
  const fs::path entry = folder / cache_key(inputs);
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
    drop_oldest(folder, allowed, kInUse);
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

}  // namespace ptolab
