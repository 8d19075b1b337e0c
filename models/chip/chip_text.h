// A chip as text that needs no other file, for outputs that carry their chip.
#pragma once

#include "models/chip.h"

namespace ptolab {

/// The name of a shipped chip, if it is one. Otherwise a chip file: what sets it apart from the nearest
/// shipped chip that it extends, or else all of it.
std::string chip_text(const Chip& chip);

/// Reads what chip_text or to_toml wrote, then applies `key=value` overrides.
Chip chip_from_text(const std::string& text, const std::vector<std::string>& overrides = {});

}  // namespace ptolab
