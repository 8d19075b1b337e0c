#include "hw/packed/stored_graph.h"

#include <nlohmann/json.hpp>

#include "compiler/driver/kernel_source.h"
#include "compiler/text/printer.h"
#include "hw/workload/graph_json.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_text.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;
constexpr int kVersion = 1;

}  // namespace

// The format is CBOR, whose strings may hold any bytes.
std::string store_graph(const StoredGraph& stored) {
  Json object{{"version", kVersion},   {"name", stored.graph.name}, {"chip", to_toml(stored.chip)},
              {"check", stored.check}, {"returns", stored.returns}, {"parameters", Json::array()}};
  for (const GraphParameter& parameter : stored.graph.parameters) {
    object["parameters"].push_back(parameter_json(parameter));
    if (parameter.contents) object["parameters"].back()["contents"] = *parameter.contents;
  }
  for (const Task& task : stored.graph.tasks) {
    object["tasks"].push_back(task_json(task));
    object["tasks"].back()["text"] = print_module(to_module(task.compiled.kernel));
  }
  std::string bytes;
  Json::to_cbor(object, bytes);
  return bytes;
}

StoredGraph restore_graph(std::string_view bytes) {
  const Json object = Json::from_cbor(bytes);
  if (const int version = object.at("version"); version > kVersion)
    fail("the library has version {} of the stored graph, but this runtime reads up to {}", version,
         kVersion);
  StoredGraph stored{
      {object.at("name")}, chip_from_text(object.at("chip")), object.at("check"), object.at("returns")};
  for (const Json& each : object.at("parameters")) {
    GraphParameter& parameter = stored.graph.parameters.emplace_back(parameter_from(each));
    if (each.contains("contents"))
      parameter.contents = std::make_shared<std::string>(each["contents"].get<std::string>());
  }
  for (const Json& each : object.at("tasks")) {
    KernelSource source = parse_kernel_for(
        stored.chip, fmt::format("<{} as compiled>", each.at("name").get<std::string>()), each.at("text"));
    Task& task = stored.graph.tasks.emplace_back(task_from(each));
    task.compiled = {std::move(source.kernel)};
    task.path = std::move(source.path);
    task.text = std::move(source.text);
  }
  return stored;
}

}  // namespace ptolab
