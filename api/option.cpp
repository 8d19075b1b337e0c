#include "api/option.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "compiler/cpp/cpp_files.h"
#include "models/registry.h"
#include "support/error.h"
#include "support/number_in.h"

namespace ptolab::api {
namespace {

/// Stricter than CLI11's own reading, which takes 010 for 8 and wraps a negative seed.
template <class Number>
void read_value(const Option& option, const std::string& text, Number* into) {
  if (const std::optional<Number> value = number_in<Number>(text); value && static_cast<double>(*value) >= 0)
    *into = *value;
  else if constexpr (std::is_integral_v<Number>)
    fail("{} needs a whole number from 0 to {}, but has '{}'", option.name,
         std::numeric_limits<Number>::max(), text);
  else
    fail("{} needs a number from 0 on, but has '{}'", option.name, text);
}

template <class Number>
void read_value(const Option& option, const std::string& text, std::optional<Number>* into) {
  read_value(option, text, &into->emplace());
}

void read_value(const Option& option, const std::string& text, bool* into) {
  if (text != "true" && text != "false") fail("{} is a switch, but has '{}'", option.name, text);
  *into = text == "true";
}

void read_value(const Option&, const std::string& text, std::string* into) { *into = text; }

void read_value(const Option& option, const std::string& text, Input*) { option.set_input(text); }

template <class Item>
void read_value(const Option&, const std::string& text, std::vector<Item>* into) {
  into->emplace_back(text);
}

void read_value(const Option& option, const std::string& text, const Option::Parser& parser) {
  parser.parse(option, text);
}

std::vector<std::string> paths_in(const Option& option) {
  if (const auto* path = std::get_if<std::string*>(&option.target)) return {**path};
  std::span<const Input> inputs;
  if (const auto* one = std::get_if<Input*>(&option.target)) inputs = {*one, 1};
  if (const auto* many = std::get_if<std::vector<Input>*>(&option.target)) inputs = **many;
  std::vector<std::string> paths;
  for (const Input& input : inputs)
    for (const Input* half = &input; half != nullptr; half = half->other_half.get())
      if (!half->contents) paths.push_back(half->path);
  return paths;
}

}  // namespace

bool Option::takes_many() const {
  if (const auto* parser = std::get_if<Parser>(&target)) return parser->takes_many;
  return (traits & kHalves) != 0 || std::holds_alternative<std::vector<std::string>*>(target) ||
         std::holds_alternative<std::vector<Input>*>(target);
}

void Option::set(const std::string& text) const {
  std::visit([&](const auto& into) { read_value(*this, text, into); }, target);
}

void Option::set_input(Input input) const {
  if (const auto* many = std::get_if<std::vector<Input>*>(&target))
    return (*many)->push_back(std::move(input));
  Input& one = *std::get<Input*>(target);
  if ((traits & kHalves) != 0 && !one.path.empty())
    add_half(std::move(input), one);
  else
    one = std::move(input);
}

OptionTable joined(std::initializer_list<OptionTable> tables) {
  OptionTable all;
  for (const OptionTable& table : tables) all.insert(all.end(), table.begin(), table.end());
  return all;
}

OptionTable without(OptionTable table, std::initializer_list<std::string_view> names) {
  std::erase_if(table, [&](const Option& option) { return std::ranges::count(names, option.name) > 0; });
  return table;
}

void require_choice(std::string_view option, const std::string& text,
                    std::span<const std::string_view> names) {
  if (!text.empty() && std::ranges::count(names, text) == 0)
    fail("{} must be one of {}, but is '{}'", option, fmt::join(names, ", "), text);
}

Option::Parser either(bool& into, const char* first, const char* second) {
  return {[=, &into](const Option& option, const std::string& text) {
    if (!text.empty() && text != first && text != second)
      fail("{} must be {} or {}, but is '{}'", option.name, first, second, text);
    into = text == second;
  }};
}

void CommandFiles::claim(const Option& option) {
  for (const std::string& path : paths_in(option)) {
    // An operand that is not there is reported as missing, or is a word of a generator's command.
    std::error_code ignored;
    if (path.empty() || (option.is_positional() && !std::filesystem::exists(path, ignored))) continue;
    if (option.traits & kInput || (option.traits & kPlugin && names_plugin(path))) name_input(path);
    if (option.traits & kOutput) name_output(option.name.substr(0, option.name.find(',')), path);
    if (option.traits & kOwnFolder) own_folder(path);
  }
}

}  // namespace ptolab::api
