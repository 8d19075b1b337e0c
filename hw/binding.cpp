#include "hw/binding.h"

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "compiler/text/literal.h"
#include "hw/npy.h"
#include "support/files.h"

namespace ptolab {
namespace {

Word scalar_value(const GraphParameter& parameter, std::string_view text) {
  const Element element = parameter.type.element;
  if (element == Element::I1 && (text == "true" || text == "false")) return text == "true" ? 1 : 0;
  if (text.starts_with('+')) text.remove_prefix(1);
  if (const std::optional<Word> value = parse_literal(text, element)) return *value;
  fail("%{} is a scalar of type {}, and '{}' is no such value", parameter.name, kElementNames[element], text);
}

Argument argument_from(const GraphParameter& parameter, const std::string& text, const Limits& limits) {
  if (parameter.type.kind == TypeKind::Scalar)
    return {.given = true, .scalar = scalar_value(parameter, text)};
  if (!text.ends_with(".npy") && !std::filesystem::exists(text))
    fail("%{} is a pointer to {}, so it needs a .npy file, but has '{}'", parameter.name,
         kElementNames[parameter.type.element], text);
  std::string bytes = read_file(text, limits.tensor_bytes, "--max-tensor-bytes");
  try {
    Tensor tensor = parse_npy(std::move(bytes), parameter.is_boolean ? Element::I1 : parameter.type.element);
    tensor.element = parameter.type.element;
    return {.given = true, .tensor = std::make_shared<Tensor>(std::move(tensor))};
  } catch (const InputError& error) {
    fail("cannot use {} for %{}: {}", text, parameter.name, error.what());
  }
}

nlohmann::json parse_object(const std::string& path) {
  using Event = nlohmann::json::parse_event_t;
  std::set<std::string> keys;
  const auto vet = [&](int depth, Event event, const nlohmann::json& parsed) {
    if (event == Event::array_start ||
        (event == Event::object_start) != (depth == 0 && event != Event::object_end))
      fail("{} must be one JSON object of numbers and .npy paths", path);
    if (event == Event::key && !keys.insert(parsed.get<std::string>()).second)
      fail("{} names {} twice", path, parsed.dump());
    return true;
  };
  try {
    return nlohmann::json::parse(read_text_file(path), vet, true, true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    fail("{} is not valid JSON: {}", path, message.substr(message.find("] ") + 2));
  }
}

std::map<int, std::string> values_in_file(const std::vector<GraphParameter>& parameters,
                                          std::string_view owner, const std::string& path) {
  std::map<int, std::string> values;
  const nlohmann::json object = parse_object(path);
  for (const auto& [name, value] : object.items()) {
    const int parameter = find_parameter(parameters, owner, name);
    std::string& text = values[parameter] = value.is_string() ? value.get<std::string>() : value.dump();
    const Type& type = parameters[parameter].type;
    if (value.is_number_float() && type.is_integer() && text.ends_with(".0")) text.resize(text.size() - 2);
    if (value.is_string() && type.kind == TypeKind::Pointer)
      text = std::filesystem::path(path).parent_path() / text;
  }
  return values;
}

}  // namespace

int find_parameter(const std::vector<GraphParameter>& parameters, std::string_view owner,
                   std::string_view name) {
  if (name.starts_with('%')) name.remove_prefix(1);
  std::string names;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].name == name) return static_cast<int>(i);
    names += (i == 0 ? "" : ", ") + parameters[i].name;
  }
  fail("{} has no argument '{}'; it has: {}", owner, name, names.empty() ? "none" : names);
}

std::pair<std::string, std::string> split_assignment(std::string_view option, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals + 1 == text.size())
    fail("{} needs NAME=VALUE, but has '{}'", option, text);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Arguments bind_arguments(const std::vector<GraphParameter>& parameters, std::string_view owner,
                         const ArgumentSpecs& specs, const Limits& limits) {
  std::map<int, std::string> values;
  for (const std::string& assignment : specs.assignments) {
    const auto [name, value] = split_assignment("--arg", assignment);
    if (!values.emplace(find_parameter(parameters, owner, name), value).second)
      fail("--arg names '{}' twice", name);
  }
  if (!specs.file.empty()) values.merge(values_in_file(parameters, owner, specs.file));
  Arguments arguments(parameters.size());
  for (const auto& [parameter, text] : values)
    arguments[parameter] = argument_from(parameters[parameter], text, limits);
  return arguments;
}

int find_parameter(const Kernel& kernel, std::string_view name) {
  return find_parameter(graph_parameters_of(kernel), "@" + kernel.name, name);
}

Arguments bind_arguments(const Kernel& kernel, const ArgumentSpecs& specs, const Limits& limits) {
  return bind_arguments(graph_parameters_of(kernel), "@" + kernel.name, specs, limits);
}

}  // namespace ptolab
