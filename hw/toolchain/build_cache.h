// Programs, libraries and precompiled headers that other compilers made for us, kept by a hash of their
// inputs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/process.h"

namespace ptolab {

/// Returns the path of the file `name` in the entry for `inputs`, which must hold everything that the result
/// depends on. If there is none, `build` is called to make that file in an empty folder, which then becomes
/// the entry whole. Nothing is kept if `build` throws. Several processes may do this at once.
///
/// Entries lie in built/ under PTOLAB_CACHE_DIR, else XDG_CACHE_HOME/ptolab, else ~/.cache/ptolab. Those used
/// longest ago are dropped once they take more than PTOLAB_BUILD_CACHE_MIB, by default 2048.
std::string cached_build(const std::vector<std::string>& inputs, std::string_view name,
                         const std::function<void(const ScratchFolder&)>& build);

/// A folder beside built/ for `purpose`, made if need be. Throws InputError if there can be none.
std::string user_cache_folder(std::string_view purpose);

/// CXX, or else c++, g++ or clang++. Throws MissingError, which names `user`.
std::string find_host_compiler(std::string_view user);

/// An input that changes when a file does, or any file under a folder: paths, sizes and times.
std::string stamp_of(const std::string& path);

}  // namespace ptolab
