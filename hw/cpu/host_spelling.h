#pragma once

#include <string>

namespace ptolab {

/// The text as a host's compiler takes it, with its lines kept: `[aicore]` is blank, and each
/// `kernel<<<...>>>` is `ptolab_no_launch`.
std::string in_host_spelling(std::string text);

}  // namespace ptolab
