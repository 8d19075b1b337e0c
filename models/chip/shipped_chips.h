#pragma once

#include <span>
#include <string_view>

namespace ptolab {

struct ShippedChip {
  std::string_view name;
  std::string_view text;
};

/// The files in chips/, which the build embeds so that the program needs no data folder.
std::span<const ShippedChip> shipped_chips();

}  // namespace ptolab
