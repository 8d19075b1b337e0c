#include "models/registry.h"

#include <dlfcn.h>

#include <array>
#include <filesystem>

#include "models/detailed/parts.h"
#include "models/estimate/baselines.h"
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

/// Calls the function that `macro` defines, whose symbols start with `prefix`.
template <class... Parameters>
void call_plugin(const std::string& path, const std::string& prefix, std::string_view macro,
                 std::type_identity_t<Parameters>... arguments) {
  // Never closed: the parts that it makes, and any exception that they throw, need its code.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) fail("cannot load the plug-in {}: {}", path, dlerror());
  const auto version = reinterpret_cast<int (*)()>(dlsym(library, (prefix + "_version").c_str()));
  const auto install =
      reinterpret_cast<void (*)(Parameters...)>(dlsym(library, (prefix + "_install").c_str()));
  if (version && version() != kPluginVersion)
    fail(
        "the plug-in {} has version {}, and this ptolab takes version {}; rebuild it against the installed "
        "headers",
        path, version(), kPluginVersion);
  if (!version || !install) fail("{} is not a ptolab plug-in: it does not use {}", path, macro);
  try {
    install(arguments...);
  } catch (const std::exception& error) {
    fail("the plug-in {} failed: {}", path, error.what());
  }
}

void install_plugin(const std::string& path, const Chip& chip, Models& models) {
  call_plugin<const Chip&, Models&>(path, "ptolab_plugin", "PTOLAB_PLUGIN", chip, models);
  if (!models.scalar || !models.vector || !models.cube || !models.dma || !models.memory || !models.issue)
    fail("the plug-in {} left one of scalar, vector, cube, dma, memory and issue empty", path);
}

}  // namespace

bool names_plugin(const std::string& name) {
  return name.ends_with(".so") || name.find('/') != std::string::npos;
}

std::span<const BuiltInModel> built_in_models() { return kModels; }

Models make_models(const std::string& name_or_path, const Chip& chip, int active_cores, L2State l2) {
  const auto filled = [l2](Models models) {
    if (l2 == L2State::Dirty) models.memory->fill_with_other_data();
    return models;
  };
  std::string names;
  for (const BuiltInModel& model : kModels) {
    if (model.name == name_or_path) return filled(model.make(chip, active_cores));
    names += fmt::format("{}, ", model.name);
  }
  if (!names_plugin(name_or_path))
    fail("unknown model '{}'; valid choices: {}or a plug-in's .so file", name_or_path, names);
  // Before, for a plug-in that wraps the memory and passes on nothing but serve(); after, for one with its
  // own.
  Models models = filled(detailed_models(chip));
  install_plugin(name_or_path, chip, models);
  return filled(std::move(models));
}

std::unique_ptr<SchedulingPolicy> make_policy(const std::string& name_or_path, const Chip& chip,
                                              std::span<const PolicyTask> tasks) {
  std::string names;
  for (const BuiltInPolicy& policy : built_in_policies()) {
    if (policy.name == name_or_path) return policy.make(chip, tasks);
    names += fmt::format("{}, ", policy.name);
  }
  if (!names_plugin(name_or_path))
    fail("unknown policy '{}'; valid choices: {}or a plug-in's .so file", name_or_path, names);
  std::unique_ptr<SchedulingPolicy> policy;
  call_plugin<const Chip&, std::span<const PolicyTask>, std::unique_ptr<SchedulingPolicy>&>(
      name_or_path, "ptolab_policy", "PTOLAB_POLICY", chip, tasks, policy);
  if (!policy) fail("the plug-in {} made no policy", name_or_path);
  return policy;
}

}  // namespace ptolab
