#include "hw/packed/stored_graph.h"

#include <nlohmann/json.hpp>

#include "compiler/driver/kernel_source.h"
#include "compiler/text/printer.h"
#include "hw/workload/graph_json.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_text.h"
#include "support/place_json.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;
constexpr int kVersion = 1;

std::vector<Location> places_in(const Module& module) {
  std::vector<Location> places;
  for (const Function& function : module.functions) {
    places.push_back(function.location);
    walk(function.body, [&](const Op& op) { places.push_back(op.location); });
  }
  return places;
}

/// The text, and each place in C++ with the lines of the text that stand for it.
void store_kernel(const Kernel& kernel, Json& task) {
  Module module = to_module(kernel);
  const std::vector<Location> in_source = places_in(module);
  task["text"] = print_and_locate(module);
  const std::vector<Location> in_text = places_in(module);
  std::map<Location, std::vector<int>> lines;
  for (size_t i = 0; i < in_source.size(); ++i)
    if (in_source[i].origin != nullptr) lines[in_source[i]].push_back(in_text[i].line);
  for (const auto& [place, numbers] : lines)
    task["places"].push_back({{"place", place_record(place)}, {"lines", numbers}});
}

void restore_places(const Json& task, Kernel& kernel) {
  std::map<int, Location> places;
  for (const Json& each : task.value("places", Json::array())) {
    const Location place = place_from_record(each.at("place"));
    for (const int line : each.at("lines")) places[line] = place;
  }
  const auto restore = [&](Location& where) {
    if (const auto found = places.find(where.line); found != places.end()) where = found->second;
  };
  for (auto& [where, message] : kernel.breaches) restore(where);
  for (Program& program : kernel.programs) {
    restore(program.function.location);
    walk(program.function.body, [&](Op& op) { restore(op.location); });
  }
}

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
    store_kernel(task.compiled.kernel, object["tasks"].back());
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
    restore_places(each, source.kernel);
    Task& task = stored.graph.tasks.emplace_back(task_from(each));
    task.compiled = {std::move(source.kernel)};
    task.path = std::move(source.path);
    task.text = std::move(source.text);
  }
  return stored;
}

}  // namespace ptolab
