#pragma once

#include <string>

namespace ptolab::lifter {

/// Rewrites what only the vendor's compiler parses, and keeps every line's number: `[aicore]` is blanked, and
/// `k<<<n, x, s>>>(a)` becomes `k(a), ptolab::launched(n, x, s)`.
std::string in_standard_spelling(std::string text);

}  // namespace ptolab::lifter
