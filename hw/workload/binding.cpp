#include "hw/workload/binding.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <set>

#include "compiler/cpp/lifted_pointers.h"
#include "compiler/text/literal.h"
#include "support/files.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

/// Whether the number that `text` spells is `value`, or rounds to it. A literal of a kernel may also wrap
/// around or overflow, and so may one in hexadecimal, which gives bits.
bool is_faithful(std::string_view text, Element element, Word value) {
  if (text.starts_with("0x")) return element != Element::Index || value >= 0;
  if (!is_float(element)) {
    const bool has_sign = !is_unsigned(element) && element != Element::I1;
    return value == 0 || text.starts_with('-') == (has_sign && value < 0);
  }
  double written = 0;
  std::from_chars(text.begin(), text.end(), written);
  return std::isinf(written) == std::isinf(as_real(value)) && (written == 0) == (as_real(value) == 0);
}

Element element_of(const GraphParameter& parameter) {
  return parameter.is_boolean ? Element::I1 : parameter.type.element;
}

Word scalar_value(const GraphParameter& parameter, std::string_view text) {
  const Element element = element_of(parameter);
  if (element == Element::I1 && (text == "true" || text == "false")) return text == "true" ? 1 : 0;
  if (text.starts_with('+')) text.remove_prefix(1);
  const std::optional<Word> value = parse_literal(text, element);
  if (value && is_faithful(text, element, *value)) return *value;
  fail("%{} is a scalar of type {}, and '{}' is no such value{}", parameter.name, kElementNames[element],
       text,
       !value              ? ""
       : is_float(element) ? fmt::format(": it would become {}", as_real(*value))
                           : ": it is out of range");
}

/// A number or the path of a .npy file; or an array, with what messages call it.
struct Given {
  std::string text;
  const NumpyArray* array = nullptr;
  bool may_have_any_type = false;
  bool may_be_rounded = false;
};

auto from_array(const GraphParameter& parameter, const Given& given, const Limits& limits,
                const auto& convert) {
  std::string file;
  if (given.array == nullptr)
    file = read_file(given.text, limits.tensor_bytes, "--max-tensor-bytes");
  else if (std::ssize(given.array->bytes) > limits.tensor_bytes)
    fail("{} is larger than {} bytes (--max-tensor-bytes)", given.text, limits.tensor_bytes);
  try {
    return convert(given.array != nullptr ? NumpyArray(*given.array) : parse_npy(std::move(file)));
  } catch (const InputError& error) {
    fail("cannot use {} for %{}: {}", given.text, parameter.name, error.what());
  }
}

Tensor tensor_from(const GraphParameter& parameter, const Given& given, const Limits& limits,
                   std::vector<std::string>* warnings) {
  const std::string& text = given.text;
  const Element element = parameter.type.element;
  const bool has_rank_0 = parameter.shape && parameter.shape->empty();
  const bool is_file = text.ends_with(".npy") || std::filesystem::exists(text);
  if (has_rank_0 && (!is_file || parse_literal(text, Element::F32))) {
    const uint64_t bits = encode(element, scalar_value(parameter, text));
    return {element, {}, std::string(reinterpret_cast<const char*>(&bits), size_of(element))};
  }
  if (!is_file)
    fail("%{} is a pointer to {}, so it needs a .npy file, but has '{}'", parameter.name,
         kElementNames[element], text);
  if (given.may_have_any_type) return from_array(parameter, given, limits, to_untyped_tensor);
  if (given.may_be_rounded)
    return from_array(parameter, given, limits,
                      [&](NumpyArray array) { return to_rounded_input(std::move(array), element); });
  int64_t rounded = 0;
  Tensor tensor = from_array(parameter, given, limits, [&](NumpyArray array) {
    return to_tensor(std::move(array), element_of(parameter), warnings != nullptr ? &rounded : nullptr);
  });
  if (warnings != nullptr && rounded > 0)
    warnings->push_back(fmt::format(
        "{} float32 value(s) of {} were rounded, since %{} is bf16; give array.astype(ml_dtypes.bfloat16)",
        rounded, text, parameter.name));
  tensor.element = element;
  return tensor;
}

Argument argument_from(const GraphParameter& parameter, const Given& given, const Limits& limits,
                       std::vector<std::string>* warnings) {
  if (parameter.type.kind != TypeKind::Scalar)
    return {.given = true,
            .tensor = std::make_shared<Tensor>(tensor_from(parameter, given, limits, warnings))};
  std::string text = given.text;
  if (text.ends_with(".npy"))
    text = from_array(parameter, given, limits, [&](NumpyArray array) {
      return scalar_text(std::move(array), parameter.type.element);
    });
  return {.given = true, .scalar = scalar_value(parameter, text)};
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
  return parse_json(read_text_file(path), path, vet);
}

std::map<int, Given> values_in_file(const std::vector<GraphParameter>& parameters, std::string_view owner,
                                    const std::string& path) {
  std::map<int, Given> values;
  const nlohmann::json object = parse_object(path);
  for (const auto& [name, value] : object.items()) {
    const int parameter = find_parameter(parameters, owner, name);
    std::string& text = values[parameter].text = value.is_string() ? value.get<std::string>() : value.dump();
    const Type& type = parameters[parameter].type;
    if (value.is_number_float() && !is_float(type.element) && text.ends_with(".0"))
      text.resize(text.size() - 2);
    if (value.is_string() && (type.kind == TypeKind::Pointer || text.ends_with(".npy")))
      text = std::filesystem::path(path).parent_path() / text;
  }
  return values;
}

}  // namespace

int find_parameter(const std::vector<GraphParameter>& parameters, std::string_view owner,
                   std::string_view name) {
  if (name.starts_with('%') && std::ranges::count(parameters, name, &GraphParameter::name) == 0)
    name.remove_prefix(1);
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

std::pair<int, std::string> split_argument(const std::vector<GraphParameter>& parameters,
                                           std::string_view owner, std::string_view option,
                                           const std::string& text) {
  auto [name, value] = split_assignment(option, text);
  for (const GraphParameter& parameter : parameters) {
    const size_t size = parameter.name.size();
    if (size > name.size() && size + 1 < text.size() && text.starts_with(parameter.name) &&
        text[size] == '=') {
      name = parameter.name;
      value = text.substr(size + 1);
    }
  }
  return {find_parameter(parameters, owner, name), value};
}

Arguments bind_arguments(const std::vector<GraphParameter>& parameters, std::string_view owner,
                         const ArgumentSpecs& specs, const Limits& limits, std::vector<std::string>* warnings,
                         const std::set<std::string>& untyped) {
  std::map<int, Given> values;
  const auto add = [&](int parameter, Given given) {
    if (!values.emplace(parameter, std::move(given)).second)
      fail("--arg names '{}' twice", parameters[parameter].name);
  };
  for (const std::string& assignment : specs.assignments) {
    const auto [parameter, value] = split_argument(parameters, owner, "--arg", assignment);
    add(parameter, {value});
  }
  for (const auto& [name, array] : specs.arrays)
    add(find_parameter(parameters, owner, name), {fmt::format("<{}>.npy", name), &array});
  if (!specs.file.empty()) values.merge(values_in_file(parameters, owner, specs.file));
  for (const auto& [name, text] : specs.defaults)
    values.try_emplace(find_parameter(parameters, owner, name), Given{text});
  Arguments arguments(parameters.size());
  for (auto& [parameter, given] : values) {
    given.may_have_any_type = untyped.contains(parameters[parameter].name);
    given.may_be_rounded = parameters[parameter].type.element == specs.rounded_to;
    arguments[parameter] = argument_from(parameters[parameter], given, limits, warnings);
  }
  return arguments;
}

int find_parameter(const Kernel& kernel, std::string_view name) {
  return find_parameter(graph_parameters_of(kernel), "@" + kernel.name, name);
}

Arguments bind_arguments(const Kernel& kernel, const ArgumentSpecs& specs, const Limits& limits) {
  return bind_arguments(graph_parameters_of(kernel), "@" + kernel.name, specs, limits, nullptr,
                        untyped_pointers(kernel));
}

}  // namespace ptolab
