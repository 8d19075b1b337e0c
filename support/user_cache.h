// The user's cache folder: PTOLAB_CACHE_DIR, else XDG_CACHE_HOME/ptolab, else ~/.cache/ptolab.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ptolab {

/// The part for `purpose`, made if need be. Throws InputError if there can be none.
std::string user_cache_folder(std::string_view purpose);

/// PTOLAB_BUILD_CACHE_MIB, by default 2048, in bytes. Throws InputError if that is no number.
uintmax_t most_cached_bytes();

/// Drops the entries of `folder`, which are files or folders of files, that were used longest ago, until the
/// rest take `allowed` bytes. Those used within `spared` stay.
void drop_oldest(const std::string& folder, uintmax_t allowed, std::chrono::minutes spared = {});

/// The name of the entry for these inputs.
std::string cache_key(const std::vector<std::string>& inputs);

/// An input that changes when a file does, or any file under a folder: paths, sizes and times.
std::string stamp_of(const std::string& path);

}  // namespace ptolab
