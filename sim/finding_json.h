#pragma once

#include <nlohmann/json.hpp>

#include "sim/finding.h"
#include "support/place_json.h"

namespace ptolab {

/// `file` is the one that lines without an origin count in.
inline nlohmann::ordered_json to_json(const Finding& finding, std::string_view file) {
  nlohmann::ordered_json object{{"kind", kFaultKindNames[finding.kind]},
                                {"message", finding.message},
                                {"line", finding.where.line},
                                {"file", file}};
  add_origin(finding.where, object);
  if (finding.other.line > 0) object["other_line"] = finding.other.line;
  add_origin(finding.other, object, "other_");
  return object;
}

inline nlohmann::ordered_json to_json(const std::vector<Finding>& findings, std::string_view file) {
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const Finding& finding : findings) list.push_back(to_json(finding, file));
  return list;
}

}  // namespace ptolab
