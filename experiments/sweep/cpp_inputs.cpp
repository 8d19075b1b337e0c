#include "experiments/sweep/cpp_inputs.h"

#include <algorithm>
#include <filesystem>

#include "compiler/cpp/cpp_files.h"
#include "compiler/driver/kernel_source.h"
#include "experiments/ci/settings.h"
#include "support/files.h"
#include "support/number_in.h"
#include "support/read_log.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMacro = "define.";

template <class Number>
void take_limit(const SweepPoint& point, const std::string& column, Number& limit) {
  limit = number_in<Number>(point.value(column)).value_or(limit);
}

SourceOptions options_of(const Experiment& experiment, const SweepPoint& point) {
  const fs::path folder = experiment.folder;
  SourceOptions options{.chip = point.value("chip"), .entry = point.value("entry")};
  if (!options.chip.empty() && names_file(experiment, "chip", options.chip))
    options.chip = folder / options.chip;
  for (const std::string& each : folders_in(point.value("include")))
    options.cpp.include_folders.push_back(folder / each);
  for (const auto& [column, value] : point.values)
    if (column.starts_with(kMacro) && !value.empty())
      options.cpp.definitions.push_back(column.substr(kMacro.size()) + "=" + value);
  take_limit(point, "max_cpp_seconds", options.limits.cpp_seconds);
  take_limit(point, "max_cpp_bytes", options.limits.cpp_bytes);
  take_limit(point, "max_text_bytes", options.limits.text_bytes);
  take_limit(point, "max_nesting", options.limits.nesting);
  return options;
}

void apply_settings(const Input& kernel, SourceOptions& options) {
  Settings files("");
  KernelSettings settings = files.of(kernel.path);
  if (settings.file.empty() && kernel.other_half) settings = files.of(kernel.other_half->path);
  if (settings.file.empty()) return;
  if (options.chip.empty()) options.chip = settings.chip;
  if (options.entry.empty()) options.entry = settings.entry;
  options.cpp = laid_over(options.cpp, settings.cpp);
  // A copy of the file would be refused without them.
  const SettingsFile file(settings.file);
  for (const SettingsFile::Table& table : file.tables) {
    const fs::path named = fs::path(file.path).parent_path() / table.pattern;
    if (std::error_code ignored; fs::is_regular_file(named, ignored)) ReadLog::note(named);
  }
}

}  // namespace

SweepPoint cpp_reading_of(const SweepPoint& point) {
  SweepPoint reading = point;
  std::erase_if(reading.values, [](const auto& entry) {
    constexpr std::array kColumns{"chip", "entry", "include", "other_half", "tune"};
    const std::string& column = entry.first;
    return std::ranges::count(kColumns, column) == 0 && !column.starts_with(kMacro) &&
           !column.starts_with("max_");
  });
  return reading;
}

std::set<std::string> cpp_inputs_of(const Experiment& experiment, const SweepPoint& point) {
  const fs::path folder = experiment.folder;
  const ReadLog log;
  try {
    Input kernel(folder / point.file);
    if (const std::string half = point.value("other_half"); !half.empty())
      add_half(Input(folder / half), kernel);
    SourceOptions options = options_of(experiment, point);
    if (point.value("tune") != "true") apply_settings(kernel, options);
    load_module(kernel, options);
  } catch (const InputError&) {
    // The point will say so.
  }
  std::set<std::string> paths;
  for (const std::string& path : log.paths) paths.insert(fs::absolute(path));
  return paths;
}

void require_relative_includes(const std::set<std::string>& paths) {
  for (const std::string& path : paths) {
    const std::string text = read_text_file(path);
    for (size_t slash = text.find('/', 1); slash != std::string::npos; slash = text.find('/', slash + 1)) {
      if (std::string_view("\"'<").find(text[slash - 1]) == std::string_view::npos) continue;
      const std::string named = text.substr(slash, text.find_first_of("\"'>\n", slash) - slash);
      const auto is_named = [&](const std::string& other) {
        return other == named || other.starts_with(named + "/");
      };
      if (std::ranges::any_of(paths, is_named))
        fail("{} names {}, which on a worker would be that machine's own; give a relative path", path, named);
    }
  }
}

}  // namespace ptolab
