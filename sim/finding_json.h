#pragma once

#include <nlohmann/json.hpp>

#include "sim/finding.h"

namespace ptolab {

inline nlohmann::ordered_json to_json(const std::vector<Finding>& findings) {
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const Finding& finding : findings) {
    list.push_back(
        {{"kind", kFaultKindNames[finding.kind]}, {"message", finding.message}, {"line", finding.line}});
    if (finding.other_line > 0) list.back()["other_line"] = finding.other_line;
  }
  return list;
}

}  // namespace ptolab
