#include <nlohmann/json.hpp>

#include "api/study_commands.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_parameters.h"
#include "models/registry.h"

namespace ptolab::api {
namespace {

using Json = nlohmann::ordered_json;

Json summary_of(const Chip& chip) {
  return {{"name", chip.name},
          {"description", chip.description},
          {"arch", kArchNames[chip.arch]},
          {"cube_cores", chip.cube_cores},
          {"vector_cores", chip.vector_cores},
          {"clock_mhz", chip.clock_mhz},
          {"l2_bytes", chip.memory.l2_bytes}};
}

void list(const std::vector<Chip>& chips, Report& report) {
  Json object;
  report.say("{:<9} {:<5} {:>4} {:>6} {:>5} {:>7}\n", "chip", "arch", "cube", "vector", "MHz", "L2 MiB");
  for (const Chip& chip : chips) {
    object["chips"].push_back(summary_of(chip));
    report.say("{:<9} {:<5} {:>4} {:>6} {:>5} {:>7}  {}\n", chip.name, kArchNames[chip.arch], chip.cube_cores,
               chip.vector_cores, chip.clock_mhz, chip.memory.l2_bytes >> 20, chip.description);
  }
  report.say("\nmodel\n");
  for (const BuiltInModel& model : built_in_models()) {
    object["models"].push_back({{"name", model.name}, {"description", model.description}});
    report.say("{:<9} {}\n", model.name, model.description);
  }
  report.say("\npolicy\n");
  for (const BuiltInPolicy& policy : built_in_policies()) {
    object["policies"].push_back({{"name", policy.name}, {"description", policy.description}});
    report.say("{:<13} {}\n", policy.name, policy.description);
  }
  report.say_json(object);
}

void show(Chip chip, Report& report) {
  report.say("{}", to_toml(chip));
  Json object = summary_of(chip);
  for (const Parameter& parameter : parameters_of(chip)) {
    const Provenance& provenance = chip.provenance[parameter.key];
    object["parameters"][parameter.key] = {
        {"value", parameter.is_switch() ? Json(parameter.get() != 0) : Json(parameter.get())},
        {"basis", kBasisNames[provenance.basis]},
        {"source", provenance.source}};
  }
  report.say_json(object);
}

}  // namespace

OptionTable options_of(ChipsOptions& options) {
  return {{"--chip", "NAME|FILE.toml", &options.chip, "Print this chip as a complete chip file"},
          {"--chip-set", "KEY=VALUE", &options.overrides, "Change one parameter of it first"}};
}

ReportOf<std::vector<Chip>> chips(const ChipsOptions& options, const Audience& audience) {
  ReportOf<std::vector<Chip>> report(audience);
  if (options.chip.empty()) {
    if (!options.overrides.empty()) fail("--chip-set needs --chip here");
    for (const std::string& name : shipped_chip_names()) report.result.push_back(load_chip(name));
    list(report.result, report);
  } else {
    show(report.result.emplace_back(load_chip(options.chip, options.overrides)), report);
  }
  return report;
}

}  // namespace ptolab::api
