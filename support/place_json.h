#pragma once

#include <nlohmann/json_fwd.hpp>

#include "support/error.h"

namespace ptolab {

/// For a place in C++, sets the keys `file`, `column`, `function` and `calls`, each after `prefix`. The calls
/// go from the innermost outwards. Any other place adds nothing to its `line`.
void add_origin(Location where, nlohmann::ordered_json& object, std::string_view prefix = "");

/// The whole error, for another process of ours.
nlohmann::json error_record(const InputError& error);
InputError error_from_record(const std::string& message, const nlohmann::json& record);

}  // namespace ptolab
