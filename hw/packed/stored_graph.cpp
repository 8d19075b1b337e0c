#include "hw/packed/stored_graph.h"

#include <nlohmann/json.hpp>

#include "compiler/text/printer.h"
#include "hw/kernel_source.h"
#include "support/process.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;
constexpr int kVersion = 1;

// The format is CBOR, whose strings may hold any bytes.
Json json_of(const GraphParameter& parameter) {
  Json object{{"name", parameter.name},
              {"pointer", parameter.type.kind == TypeKind::Pointer},
              {"element", kElementNames[parameter.type.element]},
              {"role", kParameterRoleNames[parameter.role]},
              {"boolean", parameter.is_boolean}};
  if (parameter.contents) object["contents"] = *parameter.contents;
  if (!parameter.shape) return object;
  Json& shape = object["shape"] = Json::array();
  for (const Extent& extent : *parameter.shape) shape.push_back(extent.terms());
  return object;
}

GraphParameter parameter_of(const Json& object) {
  GraphParameter parameter{.name = object.at("name"),
                           .type = {object.at("pointer").get<bool>() ? TypeKind::Pointer : TypeKind::Scalar,
                                    kElementNames.find(object.at("element").get<std::string>()).value()},
                           .role = kParameterRoleNames.find(object.at("role").get<std::string>()).value(),
                           .is_boolean = object.at("boolean")};
  if (object.contains("contents"))
    parameter.contents = std::make_shared<std::string>(object["contents"].get<std::string>());
  if (!object.contains("shape")) return parameter;
  Extents& shape = parameter.shape.emplace();
  for (const Json& terms : object["shape"]) {
    Extent& sum = shape.emplace_back();
    for (const auto& [symbols, coefficient] : terms.get<Extent::Terms>()) {
      Extent product = coefficient;
      for (const std::string& symbol : symbols) product = product * Extent::symbol(symbol);
      sum = sum + product;
    }
  }
  return parameter;
}

}  // namespace

std::string store_graph(const StoredGraph& stored) {
  Json object{{"version", kVersion},   {"name", stored.graph.name}, {"chip", to_toml(stored.chip)},
              {"check", stored.check}, {"returns", stored.returns}, {"parameters", Json::array()}};
  for (const GraphParameter& parameter : stored.graph.parameters)
    object["parameters"].push_back(json_of(parameter));
  for (const Task& task : stored.graph.tasks)
    object["tasks"].push_back({{"name", task.compiled.kernel.name},
                               {"text", print_module(to_module(task.compiled.kernel))},
                               {"blocks", task.blocks},
                               {"parameters", task.parameters},
                               {"reads", task.reads},
                               {"writes", task.writes},
                               {"after", task.after}});
  std::string bytes;
  Json::to_cbor(object, bytes);
  return bytes;
}

StoredGraph restore_graph(std::string_view bytes) {
  const Json object = Json::from_cbor(bytes);
  if (const int version = object.at("version"); version > kVersion)
    fail("the library has version {} of the stored graph, but this runtime reads up to {}", version,
         kVersion);
  const ScratchFolder folder;
  folder.write("chip.toml", object.at("chip").get<std::string>());
  StoredGraph stored{
      {object.at("name")}, load_chip(folder.file("chip.toml")), object.at("check"), object.at("returns")};
  for (const Json& parameter : object.at("parameters"))
    stored.graph.parameters.push_back(parameter_of(parameter));
  for (const Json& task : object.at("tasks")) {
    KernelSource source = parse_kernel_for(
        stored.chip, fmt::format("<{} as compiled>", task.at("name").get<std::string>()), task.at("text"));
    stored.graph.tasks.push_back({.compiled = {std::move(source.kernel)},
                                  .blocks = task.at("blocks"),
                                  .parameters = task.at("parameters"),
                                  .reads = task.at("reads"),
                                  .writes = task.at("writes"),
                                  .after = task.at("after"),
                                  .path = std::move(source.path),
                                  .text = std::move(source.text)});
  }
  return stored;
}

}  // namespace ptolab
