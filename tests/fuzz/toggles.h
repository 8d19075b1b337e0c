#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ptolab::testing {

/// A kernel body whose loops pick slots by scalars that they carry. The slots keep their contents, so any
/// wrong pick changes the result.
std::string generate_toggles(const std::vector<uint16_t>& choices);

}  // namespace ptolab::testing
