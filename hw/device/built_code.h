// Whether a device builds the user's own C++, or ours.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "hw/device/device.h"

namespace ptolab {

/// Nothing for a kernel that was not read from C++.
std::optional<BuiltCode> code_to_build(const Compiled& compiled, bool vendor_auto = false);
bool builds_source(const Compiled& compiled, bool vendor_auto = false);

/// "source" or "emitted".
std::string_view built_name(bool is_source);
/// One line for a report.
std::string to_text(const BuiltCode& built);
/// Adds `built`, and `built_because` if that is "emitted".
void add_to_json(const BuiltCode& built, nlohmann::ordered_json& object);

}  // namespace ptolab
