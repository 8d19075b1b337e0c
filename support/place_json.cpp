#include "support/place_json.h"

#include <nlohmann/json.hpp>

namespace ptolab {
namespace {

nlohmann::json origin_record(const Origin* origin) {
  if (origin == nullptr) return nullptr;
  const Location& call = origin->caller;
  return nlohmann::json::array({origin->file, origin->source_line, origin->function, call.line, call.column,
                                origin_record(call.origin)});
}

const Origin* origin_from_record(const nlohmann::json& row) {
  if (row.is_null()) return nullptr;
  return lasting({row.at(0), row.at(1), row.at(2), {row.at(3), row.at(4), origin_from_record(row.at(5))}});
}

}  // namespace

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

nlohmann::json error_record(const InputError& error) {
  nlohmann::json record{error.location.line, error.location.column, error.file, error.source_line};
  if (error.location.origin != nullptr) record.push_back(origin_record(error.location.origin));
  return record;
}

InputError error_from_record(const std::string& message, const nlohmann::json& record) {
  InputError error(message,
                   {record.at(0), record.at(1), record.size() > 4 ? origin_from_record(record[4]) : nullptr});
  error.file = record.at(2);
  error.source_line = record.at(3);
  return error;
}

}  // namespace ptolab
