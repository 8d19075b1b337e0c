// Reads ptolab.toml.
#include <algorithm>
#include <filesystem>

#include "compiler/cpp/cpp_files.h"
#include "compiler/ir/strings.h"
#include "experiments/ci/settings.h"
#include "support/files.h"
#include "support/toml_text.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

constexpr int kSettingsVersion = 1;
constexpr int64_t kMostSettingsBytes = 16 << 20;

/// A value, with what messages call it.
struct Setting {
  std::string_view key;
  const toml::node& node;

  Location where() const { return location_of(node.source()); }
  [[noreturn]] void refuse(std::string_view wanted) const {
    fail_at(where(), "{} must be {}, but is {}", key, wanted,
            node.is_table()   ? "a table"
            : node.is_array() ? "a list"
                              : shown(node));
  }

  std::string text() const {
    std::string value = node.value_exact<std::string>().value_or("");
    if (value.find_first_not_of(" \t\n") == std::string::npos) refuse("a text in quotes");
    return value;
  }
  int64_t number(int64_t least, int64_t most = INT64_MAX) const {
    const std::optional<int64_t> value = node.value_exact<int64_t>();
    if (!value || *value < least || *value > most)
      refuse(fmt::format("a whole number from {} to {}", least, most));
    return *value;
  }
  template <class Enum, size_t N>
  Enum choice(const EnumNames<Enum, N>& names, size_t count = N) const {
    const std::optional<Enum> value = names.find(node.value_exact<std::string>().value_or(""));
    if (!value || static_cast<size_t>(*value) >= count) refuse(alternatives(std::span(names).first(count)));
    return *value;
  }
  /// In the order of the file.
  std::vector<Setting> members() const {
    if (!node.is_table()) refuse("a table");
    std::vector<Setting> all;
    for (const auto& [name, value] : in_file_order(*node.as_table())) all.push_back({name->str(), *value});
    return all;
  }
  /// Anything but a list stands for a list of one.
  std::vector<Setting> items() const {
    if (!node.is_array()) return {*this};
    std::vector<Setting> all;
    for (const toml::node& item : *node.as_array()) all.push_back({key, item});
    return all;
  }
  [[noreturn]] void refuse_key(std::string_view known) const {
    fail_at(where(), "there is no key '{}' here; the keys are {}", key, known);
  }
};

Waiver read_waiver(const Setting& table) {
  Waiver waiver{.where = table.where()};
  bool has_kind = false;
  for (const Setting& member : table.members()) {
    if (member.key == "kind") {
      waiver.kind = member.choice(kFaultKindNames, static_cast<size_t>(FaultKind::Crashed));
      has_kind = true;
    } else if (member.key == "line") {
      waiver.line = static_cast<int>(member.number(1, INT32_MAX));
    } else if (member.key == "file") {
      waiver.file = member.text();
    } else if (member.key == "contains") {
      waiver.contains = member.text();
    } else if (member.key == "reason") {
      waiver.reason = member.text();
    } else {
      member.refuse_key("kind, line, file, contains and reason");
    }
  }
  if (!has_kind || waiver.reason.empty())
    fail_at(waiver.where, "a waiver needs a {}", has_kind ? "reason" : "kind");
  if (waiver.kind == FaultKind::Deadlock)
    fail_at(waiver.where, "a deadlock cannot be waived, since nothing after it is checked");
  return waiver;
}

std::string argument_text(const Setting& argument, const fs::path& folder) {
  if (argument.node.is_string())
    return argument.text().ends_with(".npy") ? (folder / argument.text()).string() : argument.text();
  if (const auto* real = argument.node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* whole = argument.node.as_integer()) return std::to_string(whole->get());
  if (!argument.node.is_boolean()) argument.refuse("a number, or a .npy file in quotes");
  return shown(argument.node);
}

std::string definition_of(const Setting& macro) {
  const toml::node& node = macro.node;
  if (!node.is_string() && !node.is_number() && !node.is_boolean())
    macro.refuse("a number, or a text in quotes");
  std::string definition = fmt::format("{}={}", macro.key,
                                       node.is_string()    ? **node.as_string()
                                       : node.is_integer() ? std::to_string(**node.as_integer())
                                                           : shown(node));
  require_definition(definition, macro.where());
  return definition;
}

SettingsFile::Table read_table(const Setting& kernel, const fs::path& folder) {
  SettingsFile::Table table{fs::path(kernel.key).lexically_normal(), kernel.where()};
  std::error_code ignored;
  if (table.pattern.find_first_of("*?[") == std::string::npos &&
      !fs::is_regular_file(folder / table.pattern, ignored))
    fail_at(kernel.where(),
            "there is no file {}; write a name in quotes, as in [kernel.\"add.pto\"], or a pattern with *",
            (folder / table.pattern).string());
  KernelSettings& settings = table.settings;
  for (const Setting& member : kernel.members()) {
    if (member.key == "chip") {
      settings.chip = member.text().ends_with(".toml") ? (folder / member.text()).string() : member.text();
    } else if (member.key == "entry") {
      settings.entry = member.text();
    } else if (member.key == "blocks") {
      settings.blocks = static_cast<int>(member.number(1, INT32_MAX));
    } else if (member.key == "seed") {
      settings.seed = member.number(0);
    } else if (member.key == "sync") {
      settings.sync = member.choice(kSyncModeNames);
    } else if (member.key == "args") {
      for (const Setting& argument : member.members())
        settings.arguments.emplace(argument.key, argument_text(argument, folder));
    } else if (member.key == "dims") {
      for (const Setting& dimension : member.members())
        settings.dimensions.emplace(dimension.key, dimension.number(0));
    } else if (member.key == "include") {
      for (const Setting& item : member.items())
        settings.cpp.include_folders.push_back((folder / item.text()).lexically_normal());
    } else if (member.key == "define") {
      for (const Setting& macro : member.members()) settings.cpp.definitions.push_back(definition_of(macro));
    } else if (member.key != "waive") {
      member.refuse_key("args, blocks, chip, define, dims, entry, include, seed, sync and waive");
    } else {
      for (const Setting& item : member.items()) table.waivers.push_back(read_waiver(item));
    }
  }
  return table;
}

}  // namespace

SettingsFile::SettingsFile(std::string name)
    : path(std::move(name)), text(read_text_file(path, kMostSettingsBytes)) {
  try {
    const toml::table root = parse_toml(text);
    if (const toml::node* version = root.get("version"); version && version->value<int>() != kSettingsVersion)
      fail_at(location_of(version->source()),
              "this file has version {}, but this ptolab reads only version {}", shown(*version),
              kSettingsVersion);
    for (const Setting& member : Setting{"the file", root}.members()) {
      if (member.key == "version") continue;
      if (member.key != "kernel") member.refuse_key("version, and a table [kernel.\"NAME\"] for each kernel");
      for (const Setting& kernel : member.members())
        tables.push_back(read_table(kernel, fs::path(path).parent_path()));
    }
  } catch (InputError& error) {
    error.attach(path, text);
    throw;
  }
}

}  // namespace ptolab
