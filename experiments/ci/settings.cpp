#include "experiments/ci/settings.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "compiler/cpp/cpp_files.h"
#include "experiments/ci/check_files.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

/// Links are left as they are, so that a linked kernel has the settings of the folder that links it.
fs::path full_path(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

void lay_over(const KernelSettings& later, KernelSettings& settings) {
  if (!later.chip.empty()) settings.chip = later.chip;
  if (!later.entry.empty()) settings.entry = later.entry;
  settings.cpp = laid_over(later.cpp, settings.cpp);
  if (later.blocks) settings.blocks = later.blocks;
  if (later.seed) settings.seed = later.seed;
  if (later.sync) settings.sync = later.sync;
  for (const auto& [name, value] : later.arguments) settings.arguments[name] = value;
  for (const auto& [name, value] : later.dimensions) settings.dimensions[name] = value;
}

}  // namespace

bool Waiver::matches(const Finding& finding) const {
  const auto is_at = [&](Location place) {
    const std::vector<Location> chain = calls_to(place);
    return std::ranges::any_of(chain, [&](Location each) {
      if (line && line != each.line) return false;
      if (file.empty()) return file_of(each) == file_of(chain[0]);
      return full_path(file_of(each, ".")).string().ends_with("/" + file);
    });
  };
  return finding.kind == kind && (is_at(finding.where) || is_at(finding.other)) &&
         finding.message.find(contains) != std::string::npos;
}

std::vector<WaivedFinding> KernelSettings::waive(std::vector<Finding>& findings) const {
  std::vector<WaivedFinding> waived;
  std::erase_if(findings, [&](const Finding& finding) {
    const auto found =
        std::ranges::find_if(waivers, [&](const Waiver* each) { return each->matches(finding); });
    if (found != waivers.end()) waived.push_back({finding, *found});
    return found != waivers.end();
  });
  return waived;
}

bool SettingsFile::applies(const Table& table, const std::string& kernel) const {
  const std::string name = full_path(kernel).lexically_relative(full_path(path).parent_path());
  return name == table.pattern || fnmatch(table.pattern.c_str(), name.c_str(), 0) == 0;
}

const SettingsFile* Settings::file_for(const std::string& kernel) {
  if (chosen_ == "none") return nullptr;
  std::string path = chosen_;
  for (fs::path folder = full_path(kernel); path.empty() && folder.has_relative_path();) {
    folder = folder.parent_path();
    if (std::error_code ignored; fs::exists(folder / kSettingsFileName, ignored))
      path = (folder / kSettingsFileName).lexically_proximate(fs::current_path());
  }
  return path.empty() ? nullptr : &files_.try_emplace(path, path).first->second;
}

KernelSettings Settings::of(const std::string& kernel) {
  KernelSettings settings;
  const SettingsFile* file = file_for(kernel);
  if (file == nullptr) return settings;
  for (const SettingsFile::Table& table : file->tables) {
    if (!file->applies(table, kernel)) continue;
    settings.file = file->path;
    lay_over(table.settings, settings);
    for (const Waiver& waiver : table.waivers) settings.waivers.push_back(&waiver);
  }
  return settings;
}

void Settings::note_verdict(const std::string& kernel, const std::vector<WaivedFinding>& waived) {
  judged_.insert(full_path(kernel));
  if (waived.empty()) return;
  for (const Waiver* waiver : of(kernel).waivers)
    if (std::ranges::any_of(waived, [&](const WaivedFinding& each) { return waiver->matches(each.finding); }))
      used_.insert(waiver);
}

std::vector<InputError> Settings::unused_waivers() const {
  std::vector<InputError> unused;
  for (const auto& [path, file] : files_) {
    const fs::path folder = full_path(path).parent_path();
    std::optional<std::vector<std::string>> all_kernels;
    for (const SettingsFile::Table& table : file.tables) {
      const auto is_used = [&](const Waiver& waiver) { return used_.contains(&waiver); };
      const auto applies = [&, &in = file](const std::string& kernel) { return in.applies(table, kernel); };
      const bool was_applied = std::ranges::any_of(judged_, applies);
      if (was_applied && std::ranges::all_of(table.waivers, is_used)) continue;
      if (!all_kernels) all_kernels = kernels_under(folder);
      if (std::ranges::any_of(*all_kernels, [&](const std::string& kernel) {
            return !judged_.contains(kernel) && applies(kernel);
          }))
        continue;
      if (!was_applied)
        unused
            .emplace_back(fmt::format("{} matches no kernel, so its settings apply to none", table.pattern),
                          table.where)
            .attach(path, file.text);
      for (const Waiver& waiver : table.waivers)
        if (!is_used(waiver))
          unused
              .emplace_back(fmt::format("this waiver matches no {} finding of {}; remove it",
                                        kFaultKindNames[waiver.kind], table.pattern),
                            waiver.where)
              .attach(path, file.text);
    }
  }
  return unused;
}

}  // namespace ptolab
