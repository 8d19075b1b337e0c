#include "api/kernel_settings.h"

#include "compiler/cpp/cpp_files.h"
#include "sim/finding_json.h"

namespace ptolab::api {

Option settings_option(std::string& chosen) {
  return {"--settings", "FILE.toml|none", &chosen,
          "Each kernel's arguments, blocks, chip and waivers; default: the nearest ptolab.toml"};
}

KernelSettings settings_of(const Input& kernel, Settings& settings) {
  KernelSettings own = kernel.contents ? KernelSettings() : settings.of(kernel.path);
  return own.file.empty() && kernel.other_half ? settings_of(*kernel.other_half, settings) : own;
}

void apply_settings(const KernelSettings& settings, KernelOptions& options) {
  SourceOptions& source = options.loading.source;
  if (source.chip.empty()) source.chip = settings.chip;
  if (source.entry.empty()) source.entry = settings.entry;
  source.cpp = laid_over(source.cpp, settings.cpp);
  if (!options.build.blocks) options.build.blocks = settings.blocks;
  if (!options.arguments.seed) options.arguments.seed = settings.seed;
  if (ptolab::CompileOptions& compile = options.build.compile;
      !compile.sync && !compile.automatic && !compile.reorder.value_or(false))
    compile.sync = settings.sync;
  options.arguments.defaults = settings.arguments;
  options.loading.dimensions.insert(settings.dimensions.begin(), settings.dimensions.end());
}

nlohmann::ordered_json waived_json(const Task& task, const std::vector<WaivedFinding>& waived) {
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const auto& [finding, waiver] : waived) {
    list.push_back(to_json(finding, task.path));
    list.back()["reason"] = waiver->reason;
  }
  return list;
}

void say_waived(const Task& task, const std::vector<WaivedFinding>& waived, Report& report) {
  for (const auto& [finding, waiver] : waived)
    report.say("{}: waived {}: {}\n", file_and_line(finding.where, task.path), kFaultKindNames[finding.kind],
               waiver->reason);
}

}  // namespace ptolab::api
