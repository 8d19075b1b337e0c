#pragma once

#include "models/chip.h"

namespace ptolab {

/// Reads a shipped chip by name, or a TOML file, then applies `key=value` overrides.
Chip load_chip(const std::string& name_or_path, const std::vector<std::string>& overrides = {});

std::vector<std::string> shipped_chip_names();

/// The first shipped name among the chip's own and its ancestors'; empty if there is none.
std::string shipped_name_of(const Chip& chip);

/// A complete chip file that load_chip reads back to `chip`, with each parameter's meaning as a comment.
std::string to_toml(const Chip& chip);

}  // namespace ptolab
