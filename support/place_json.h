#pragma once

#include <nlohmann/json_fwd.hpp>

#include "support/error.h"

namespace ptolab {

/// For a place in C++, sets the keys `file`, `column`, `function` and `calls`, each after `prefix`. The calls
/// go from the innermost outwards. Any other place adds nothing to its `line`.
void add_origin(Location where, nlohmann::ordered_json& object, std::string_view prefix = "");

// These keep all of a place, for another process of ours. Packed libraries store them.

nlohmann::json place_record(Location where);
Location place_from_record(const nlohmann::json& record);
nlohmann::json error_record(const InputError& error);
InputError error_from_record(const std::string& message, const nlohmann::json& record);

}  // namespace ptolab
