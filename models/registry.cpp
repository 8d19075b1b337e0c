#include "models/registry.h"

#include <dlfcn.h>

#include <array>
#include <filesystem>

#include "models/baselines.h"
#include "models/detailed/parts.h"
#include "models/plugin.h"
#include "support/error.h"

namespace ptolab {
namespace {

constexpr std::array<BuiltInModel, 3> kModels{{
    {"detailed", "pipes, flags, bank conflicts, L2 and shared bandwidth, event by event",
     [](const Chip& chip, int) { return detailed_models(chip); }},
    {"analytic", "baseline: the slowest pipe's summed costs, with the vendor's ATT constants",
     analytic_models},
    {"roofline", "baseline: arithmetic or HBM traffic at its peak rate, whichever takes longer",
     [](const Chip& chip, int) { return roofline_models(chip); }},
}};

void install_plugin(const std::string& path, const Chip& chip, Models& models) {
  // Never closed: the parts that it makes, and any exception that they throw, need its code.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) fail("cannot load the plug-in {}: {}", path, dlerror());
  const auto version = reinterpret_cast<int (*)()>(dlsym(library, "ptolab_plugin_version"));
  const auto install =
      reinterpret_cast<void (*)(const Chip&, Models&)>(dlsym(library, "ptolab_plugin_install"));
  if (version && version() != kPluginVersion)
    fail(
        "the plug-in {} has version {}, and this ptolab takes version {}; rebuild it against the installed "
        "headers",
        path, version(), kPluginVersion);
  if (!version || !install) fail("{} is not a ptolab plug-in: it does not use PTOLAB_PLUGIN", path);
  try {
    install(chip, models);
  } catch (const std::exception& error) {
    fail("the plug-in {} failed: {}", path, error.what());
  }
  if (!models.scalar || !models.vector || !models.cube || !models.dma || !models.memory)
    fail("the plug-in {} left one of scalar, vector, cube, dma and memory empty", path);
}

}  // namespace

std::span<const BuiltInModel> built_in_models() { return kModels; }

Models make_models(const std::string& name_or_path, const Chip& chip, int active_cores) {
  std::string names;
  for (const BuiltInModel& model : kModels) {
    if (model.name == name_or_path) return model.make(chip, active_cores);
    names += fmt::format("{}, ", model.name);
  }
  if (!name_or_path.ends_with(".so") && name_or_path.find('/') == std::string::npos)
    fail("unknown model '{}'; valid choices: {}or a plug-in's .so file", name_or_path, names);
  Models models = detailed_models(chip);
  install_plugin(name_or_path, chip, models);
  return models;
}

}  // namespace ptolab
