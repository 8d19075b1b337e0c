// JSON as text: reading a user's, and writing ours.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "support/error.h"
#include "support/limits.h"

namespace ptolab {

// `Json` is nlohmann::json or nlohmann::ordered_json.

/// Comments are skipped. Throws InputError, naming `what`, for bad syntax and for nesting beyond the limit,
/// which keeps the library's recursive copies within the stack. `filter` is the library's parser callback.
template <class Json = nlohmann::json>
Json parse_json(std::string_view text, std::string_view what,
                const typename Json::parser_callback_t& filter = nullptr,
                std::optional<int> max_nesting = std::nullopt);

/// On one line unless `indent` is given. Bytes that are not UTF-8 become U+FFFD.
template <class Json = nlohmann::json>
std::string json_text_of(const Json& value, int indent = -1);

/// Takes the items under one key of a file's object as they are parsed.
struct JsonItems {
  int depth = 1;  ///< 1 for the items of a list, 2 for those of lists inside it, 0 for the value itself.
  std::function<void(const nlohmann::json& item)> take;
};

/// Reads a file that is one object, and can be far larger than what is kept of it. Keys without a reader are
/// skipped. An InputError from a reader is given the file's name and the item's place. Returns the file's
/// keys.
std::vector<std::string> read_json_items(const std::string& path, const Limits& limits,
                                         const std::map<std::string, JsonItems>& readers);

// These name `what` in their errors.

/// Null if the key is absent or null.
const nlohmann::json* find_member(const nlohmann::json& object, const char* key);
const nlohmann::json& member(const nlohmann::json& object, const char* key);
const nlohmann::json& json_list(const nlohmann::json& value, std::string_view what);
const std::string& json_text(const nlohmann::json& value, std::string_view what);
/// A number, or its decimal or hexadecimal digits in a string.
uint64_t json_unsigned(const nlohmann::json& value, std::string_view what);
int64_t json_integer(const nlohmann::json& value, std::string_view what, int64_t least, int64_t most);
double json_real(const nlohmann::json& value, std::string_view what, double least, double most);

}  // namespace ptolab
