#pragma once

#include <nlohmann/json.hpp>

#include "sim/finding.h"

namespace ptolab {

/// `file` is the one that its lines count in.
inline nlohmann::ordered_json to_json(const Finding& finding, std::string_view file) {
  nlohmann::ordered_json object{{"kind", kFaultKindNames[finding.kind]},
                                {"message", finding.message},
                                {"line", finding.line},
                                {"file", file}};
  if (finding.other_line > 0) object["other_line"] = finding.other_line;
  return object;
}

inline nlohmann::ordered_json to_json(const std::vector<Finding>& findings, std::string_view file) {
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const Finding& finding : findings) list.push_back(to_json(finding, file));
  return list;
}

}  // namespace ptolab
