#include "support/place_json.h"

#include <nlohmann/json.hpp>

namespace ptolab {

void add_origin(Location where, nlohmann::ordered_json& object, std::string_view prefix) {
  if (where.origin == nullptr) return;
  nlohmann::ordered_json calls = nlohmann::ordered_json::array();
  for (Location call = where.origin->caller; call.origin != nullptr; call = call.origin->caller)
    calls.push_back({{"file", call.origin->file},
                     {"line", call.line},
                     {"column", call.column},
                     {"function", call.origin->function}});
  const std::string start(prefix);
  object[start + "file"] = where.origin->file;
  object[start + "column"] = where.column;
  object[start + "function"] = where.origin->function;
  object[start + "calls"] = std::move(calls);
}

nlohmann::json place_record(Location where) {
  const Origin* origin = where.origin;
  if (origin == nullptr) return nlohmann::json::array({where.line, where.column});
  return nlohmann::json::array({where.line, where.column, origin->file, origin->source_line, origin->function,
                                place_record(origin->caller)});
}

Location place_from_record(const nlohmann::json& record) {
  Location where{record.at(0), record.at(1)};
  if (record.size() > 2)
    where.origin = lasting({record.at(2), record.at(3), record.at(4), place_from_record(record.at(5))});
  return where;
}

nlohmann::json error_record(const InputError& error) {
  nlohmann::json record{error.location.line, error.location.column, error.file, error.source_line};
  if (error.location.origin != nullptr) record.push_back(place_record(error.location));
  return record;
}

InputError error_from_record(const std::string& message, const nlohmann::json& record) {
  InputError error(message,
                   record.size() > 4 ? place_from_record(record[4]) : Location{record.at(0), record.at(1)});
  error.file = record.at(2);
  error.source_line = record.at(3);
  return error;
}

}  // namespace ptolab
