#include "support/json_input.h"

#include <cmath>

#include "support/files.h"
#include "support/interrupt.h"
#include "support/number_in.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;

constexpr int kMostNesting = 256;
/// A task's share of a file, with its arguments and edges.
constexpr int64_t kBytesPerTask = 4096;

std::string shown(const Json& value) {
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  return value.dump(-1, ' ', true).substr(0, 40);
}

/// NaN for what is neither a number nor a number in quotes.
double number_of(const Json& value) {
  if (value.is_string()) return number_in<double>(value.get_ref<const std::string&>()).value_or(NAN);
  return value.is_number() ? value.get<double>() : NAN;
}

}  // namespace

template <class AnyJson>
AnyJson parse_json(std::string_view text, std::string_view what,
                   const typename AnyJson::parser_callback_t& filter, std::optional<int> max_nesting) try {
  const int most = max_nesting.value_or(kMostNesting);
  const auto vet = [&](int depth, Json::parse_event_t event, AnyJson& parsed) {
    if (depth > most)
      fail("{} is nested more than {} deep{}", what, most, max_nesting ? " (--max-nesting)" : "");
    return filter && filter(depth, event, parsed);
  };
  // With a callback, the library takes quadratic time to keep a list of objects. So it keeps them in a second
  // pass.
  AnyJson kept = AnyJson::parse(text, vet, true, true);
  return filter ? std::move(kept) : AnyJson::parse(text, nullptr, true, true);
} catch (const Json::exception& error) {
  const std::string_view message = error.what();
  fail("{} is not valid JSON: {}", what, message.substr(message.find("] ") + 2, 200));
}

template <class AnyJson>
std::string json_text_of(const AnyJson& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

template Json parse_json<Json>(std::string_view, std::string_view, const Json::parser_callback_t&,
                               std::optional<int>);
template OrderedJson parse_json<OrderedJson>(std::string_view, std::string_view,
                                             const OrderedJson::parser_callback_t&, std::optional<int>);
template std::string json_text_of(const Json&, int);
template std::string json_text_of(const OrderedJson&, int);

std::vector<std::string> read_json_items(const std::string& path, const Limits& limits,
                                         const std::map<std::string, JsonItems>& readers) {
  using Event = Json::parse_event_t;
  std::vector<std::string> keys;
  const JsonItems* reader = nullptr;
  int64_t items = 0;
  const auto visit = [&](int depth, Event event, Json& parsed) {
    if (depth == 0 && event != Event::object_start && event != Event::object_end)
      fail("{} must hold one JSON object", path);
    if (depth == 1 && event == Event::key) {
      const auto found = readers.find(parsed.get<std::string>());
      reader = found != readers.end() ? &found->second : nullptr;
      if (reader != nullptr && std::ranges::count(keys, found->first) > 0)
        fail("{} has the key \"{}\" twice", path, found->first);
      keys.push_back(parsed.get<std::string>());
      items = 0;
      return reader != nullptr;
    }
    if (reader == nullptr || depth == 0) return true;
    if (depth == 1 && reader->depth > 0 && !parsed.is_null() &&
        (event == Event::value || (event == Event::object_start && reader->depth == 1)))
      fail("{}: \"{}\" must be a list", path, keys.back());
    const bool complete = event == Event::value || event == Event::object_end || event == Event::array_end;
    if (depth != reader->depth + 1 || !complete) return true;
    if (++items % 4096 == 0) check_interrupt();
    try {
      reader->take(parsed);
    } catch (const InputError& error) {
      fail("{}: {}\"{}\": {}", path, reader->depth > 0 ? fmt::format("item {} of ", items) : "", keys.back(),
           error.what());
    }
    return false;
  };
  const int64_t most_bytes =
      std::max(limits.text_bytes, std::min(limits.tasks, int64_t{1} << 40) * kBytesPerTask);
  parse_json(read_text_file(path, most_bytes, "--max-tasks"), path, visit, limits.nesting);
  return keys;
}

const Json* find_member(const Json& object, const char* key) {
  if (!object.is_object()) fail("it must be an object, but is {}", shown(object));
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const Json& member(const Json& object, const char* key) {
  if (const Json* found = find_member(object, key)) return *found;
  fail("it has no \"{}\"", key);
}

const Json& json_list(const Json& value, std::string_view what) {
  if (!value.is_array()) fail("{} must be a list, but is {}", what, shown(value));
  return value;
}

const std::string& json_text(const Json& value, std::string_view what) {
  if (!value.is_string()) fail("{} must be a string, but is {}", what, shown(value));
  return value.get_ref<const std::string&>();
}

uint64_t json_unsigned(const Json& value, std::string_view what) {
  if (value.is_number_unsigned()) return value.get<uint64_t>();
  if (value.is_string()) {
    const std::string_view text = value.get_ref<const std::string&>();
    const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
    if (const auto number = number_in<uint64_t>(text.substr(hexadecimal ? 2 : 0), hexadecimal ? 16 : 10))
      return *number;
  } else if (value.is_number_float()) {
    // Beyond 2^53 a fraction's digits no longer say which integer it is.
    const double number = value.get<double>();
    if (number >= 0 && number < 0x1p53 && number == std::floor(number)) return static_cast<uint64_t>(number);
  }
  fail("{} must be a whole number from 0 to 2^64 - 1, but is {}", what, shown(value));
}

int64_t json_integer(const Json& value, std::string_view what, int64_t least, int64_t most) {
  const double number = number_of(value);
  if (number >= static_cast<double>(least) && number <= static_cast<double>(most) &&
      number == std::floor(number))
    return static_cast<int64_t>(number);
  fail("{} must be a whole number from {} to {}, but is {}", what, least, most, shown(value));
}

double json_real(const Json& value, std::string_view what, double least, double most) {
  const double number = number_of(value);
  if (number >= least && number <= most) return number;
  fail("{} must be a number from {} to {}, but is {}", what, least, most, shown(value));
}

}  // namespace ptolab
