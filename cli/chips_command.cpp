#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_parameters.h"
#include "models/registry.h"
#include "support/error.h"

namespace ptolab {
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

class ChipsCommand final : public Command {
 public:
  ChipsCommand()
      : Command("chips", "List the chips and timing models, or print one chip's parameters",
                "chips --chip 910b2") {
    options = {{"--chip", "NAME|FILE.toml", &chip_, "Print this chip as a complete chip file"},
               {"--chip-set", "KEY=VALUE", &overrides_, "Change one parameter of it first"}};
  }

  int run() override {
    if (chip_.empty() && !overrides_.empty()) fail("--chip-set needs --chip here");
    chip_.empty() ? list() : show(load_chip(chip_, overrides_));
    return kExitDone;
  }

 private:
  void list() const {
    Json object;
    std::string text = fmt::format("{:<9} {:<5} {:>4} {:>6} {:>5} {:>7}\n", "chip", "arch", "cube", "vector",
                                   "MHz", "L2 MiB");
    for (const std::string& name : shipped_chip_names()) {
      const Chip chip = load_chip(name);
      object["chips"].push_back(summary_of(chip));
      text += fmt::format("{:<9} {:<5} {:>4} {:>6} {:>5} {:>7}  {}\n", name, kArchNames[chip.arch],
                          chip.cube_cores, chip.vector_cores, chip.clock_mhz, chip.memory.l2_bytes >> 20,
                          chip.description);
    }
    text += "\nmodel\n";
    for (const BuiltInModel& model : built_in_models()) {
      object["models"].push_back({{"name", model.name}, {"description", model.description}});
      text += fmt::format("{:<9} {}\n", model.name, model.description);
    }
    text += "\npolicy\n";
    for (const BuiltInPolicy& policy : built_in_policies()) {
      object["policies"].push_back({{"name", policy.name}, {"description", policy.description}});
      text += fmt::format("{:<13} {}\n", policy.name, policy.description);
    }
    json ? print_json(object) : fmt::print("{}", text);
  }

  void show(Chip chip) const {
    if (!json) return fmt::print("{}", to_toml(chip));
    Json object = summary_of(chip);
    for (const Parameter& parameter : parameters_of(chip)) {
      const Provenance& provenance = chip.provenance[parameter.key];
      object["parameters"][parameter.key] = {
          {"value", parameter.is_switch() ? Json(parameter.get() != 0) : Json(parameter.get())},
          {"basis", kBasisNames[provenance.basis]},
          {"source", provenance.source}};
    }
    print_json(object);
  }

  std::string chip_;
  std::vector<std::string> overrides_;
};

}  // namespace

std::unique_ptr<Command> make_chips_command() { return std::make_unique<ChipsCommand>(); }

}  // namespace ptolab
