#include "hw/workload/graph_json.h"

#include <nlohmann/json.hpp>

namespace ptolab {
namespace {

using Json = nlohmann::json;

template <class Enum, size_t N>
Enum named_in(const Json& object, const char* key, const EnumNames<Enum, N>& names) {
  const std::string name = object.at(key);
  if (const std::optional<Enum> found = names.find(name)) return *found;
  fail("'{}' is no {}", name, key);
}

}  // namespace

Json extent_json(const Extent& extent) { return extent.terms(); }

Extent extent_from(const Json& terms) {
  Extent sum;
  for (const auto& [symbols, coefficient] : terms.get<Extent::Terms>()) {
    Extent product = coefficient;
    for (const std::string& symbol : symbols) product = product * Extent::symbol(symbol);
    sum = sum + product;
  }
  return sum;
}

Json parameter_json(const GraphParameter& parameter) {
  Json object{{"name", parameter.name},
              {"pointer", parameter.type.kind == TypeKind::Pointer},
              {"element", kElementNames[parameter.type.element]},
              {"role", kParameterRoleNames[parameter.role]},
              {"boolean", parameter.is_boolean}};
  if (parameter.continues) object["continues"] = *parameter.continues;
  if (!parameter.shape) return object;
  Json& shape = object["shape"] = Json::array();
  for (const Extent& extent : *parameter.shape) shape.push_back(extent_json(extent));
  return object;
}

GraphParameter parameter_from(const Json& object) {
  GraphParameter parameter{.name = object.at("name"),
                           .type = {object.at("pointer").get<bool>() ? TypeKind::Pointer : TypeKind::Scalar,
                                    named_in(object, "element", kElementNames)},
                           .role = named_in(object, "role", kParameterRoleNames),
                           .is_boolean = object.at("boolean")};
  if (object.contains("continues")) parameter.continues = object["continues"].get<int>();
  if (!object.contains("shape")) return parameter;
  Extents& shape = parameter.shape.emplace();
  for (const Json& terms : object["shape"]) shape.push_back(extent_from(terms));
  return parameter;
}

Json task_json(const Task& task) {
  return {{"name", task.compiled.kernel.name},
          {"blocks", task.blocks},
          {"parameters", task.parameters},
          {"reads", task.reads},
          {"writes", task.writes},
          {"after", task.after}};
}

Task task_from(const Json& object) {
  return {.blocks = object.at("blocks"),
          .parameters = object.at("parameters"),
          .reads = object.at("reads"),
          .writes = object.at("writes"),
          .after = object.at("after")};
}

}  // namespace ptolab
