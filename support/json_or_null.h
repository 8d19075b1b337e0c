// A figure that may be missing, in a JSON report.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

namespace ptolab {

template <class Value>
nlohmann::ordered_json or_null(const std::optional<Value>& value) {
  return value ? nlohmann::ordered_json(*value) : nlohmann::ordered_json();
}

}  // namespace ptolab
