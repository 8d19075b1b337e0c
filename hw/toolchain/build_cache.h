// Programs, libraries and precompiled headers that other compilers made for us, kept by a hash of their
// inputs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/process.h"
#include "support/user_cache.h"

namespace ptolab {

/// Returns the path of the file `name` in the entry for `inputs`, which must hold everything that the result
/// depends on. If there is none, `build` is called to make that file in an empty folder, which then becomes
/// the entry whole. Nothing is kept if `build` throws. Several processes may do this at once.
///
/// Entries lie in built/ in the user's cache, and take at most most_cached_bytes().
std::string cached_build(const std::vector<std::string>& inputs, std::string_view name,
                         const std::function<void(const ScratchFolder&)>& build);

/// CXX, or else c++, g++ or clang++. Throws MissingError, which names `user`.
std::string find_host_compiler(std::string_view user);

}  // namespace ptolab
