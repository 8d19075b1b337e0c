// Reads and writes chip files.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <span>
#include <sstream>
#include <utility>

#include "models/chip/chip_file.h"
#include "models/chip/chip_parameters.h"
#include "models/chip/chip_text.h"
#include "models/chip/linked_parameters.h"
#include "support/error.h"
#include "support/files.h"
#include "support/number_in.h"
#include "support/toml_text.h"

namespace ptolab {

/// The name and text of each file in chips/, which the build embeds so that the program needs no data folder.
extern const std::span<const std::pair<std::string_view, std::string_view>> kShippedChips;

namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 1;
constexpr int kMostAncestors = 16;
constexpr int64_t kMostFileBytes = 1 << 20;
constexpr std::string_view kPluginPrefix = "plugin.";
constexpr const char* kCarriedName = "<carried chip>";

std::string text_of(const toml::node& node, std::string_view key) {
  if (!node.is_string()) fail_at(location_of(node.source()), "{} must be a string, not {}", key, shown(node));
  return node.as_string()->get();
}

class ChipReader {
 public:
  ChipReader() {
    for (const Parameter& parameter : parameters_)
      if (parameter.if_absent) parameter.set(*parameter.if_absent);
    chip_.queue_depth[Pipe::S] = 1;
  }

  /// Reads a shipped chip, or a file found from `folder`.
  void read(const std::string& name, const fs::path& folder, int depth) {
    for (const auto& [shipped, text] : kShippedChips)
      if (shipped == name) return read_text(text, name + ".toml", depth);
    if (is_carried_)
      fail("unknown chip '{}'; the shipped ones are: {}", name, fmt::join(shipped_chip_names(), ", "));
    const fs::path path = folder / name;
    std::error_code ignored;
    if (path.extension() != ".toml" && !fs::exists(path, ignored))
      fail("unknown chip '{}'; give a .toml file or one of: {}", name, fmt::join(shipped_chip_names(), ", "));
    read_text(read_text_file(path, kMostFileBytes, "the limit for chip files"), path, depth);
  }

  /// Reads what chip_text wrote, which names no file.
  void read_carried(const std::string& text) {
    is_carried_ = true;
    text.find('\n') == std::string::npos ? read(text, {}, 0) : read_text(text, kCarriedName, 0);
  }

  Chip finish(const std::string& name, const std::vector<std::string>& overrides) {
    default_runtime_tables();
    require_complete(name);
    change_ = ChipChange(chip_);
    for (const std::string& setting : overrides) override_with(setting);
    change_.carry_along(chip_);
    check_consistent(chip_);
    derive_scale_memory(Space::LeftScale, Space::L0A);
    derive_scale_memory(Space::RightScale, Space::L0B);
    return chip_;
  }

  void derive_scale_memory(Space scales, Space data) {
    chip_.capacity[scales] = chip_.capacity[data] / kScaleAddressRatio;
    chip_.alignment[scales] = std::max<int64_t>(chip_.alignment[data] / kScaleAddressRatio, 1);
  }

 private:
  /// Null for a number that is no field of the chip.
  const Parameter* parameter_named(const std::string& key) const {
    return key.starts_with(kPluginPrefix) || key == kCoreRatioKey ? nullptr
                                                                  : &find_parameter(parameters_, key);
  }

  void override_with(std::string_view setting) {
    const size_t equals = setting.find('=');
    if (equals == std::string_view::npos) fail("a chip setting must be key=value, not '{}'", setting);
    const std::string key(setting.substr(0, equals));
    const std::string_view text = setting.substr(equals + 1);
    if (key == "name") return rename(text);
    const Parameter* parameter = parameter_named(key);
    const bool is_switch = parameter && parameter->is_switch();
    const double value = is_switch ? (text == "true" ? 1 : 0) : number_in<double>(text).value_or(NAN);
    if (is_switch ? text != "true" && text != "false" : !std::isfinite(value))
      fail("{} must be {}, not '{}'", key, parameter ? parameter->possible_values() : "a number", text);
    assign(key, value, {Basis::Assumed, "set on the command line"});
  }

  void rename(std::string_view name) {
    if (name.empty()) fail("a chip's name cannot be empty");
    if (name != shipped_name_of(chip_) && std::ranges::count(shipped_chip_names(), name) > 0)
      fail("{} is a shipped chip's name, but this chip is {}; give it another name, or start from that chip",
           name, chip_.name);
    if (name != chip_.name) chip_.ancestors.insert(chip_.ancestors.begin(), std::exchange(chip_.name, name));
  }

  bool lacks(const Parameter& parameter) const {
    return !parameter.if_absent && !chip_.provenance.contains(parameter.key);
  }

  /// A file need not have the tables of the runtime: they come from the shipped chip of its architecture.
  void default_runtime_tables() {
    std::optional<ChipReader> shipped;
    const auto of_runtime = [](const Parameter& parameter) {
      return parameter.key.starts_with("aicpu.") || parameter.key.starts_with("profiler.");
    };
    // The shipped values are fitted together, so the optional ones come with them.
    if (std::ranges::none_of(parameters_,
                             [&](const Parameter& one) { return of_runtime(one) && lacks(one); }))
      return;
    for (const Parameter& parameter : parameters_) {
      const std::string& key = parameter.key;
      if (!of_runtime(parameter) || chip_.provenance.contains(key)) continue;
      if (!shipped) shipped.emplace().read(chip_.arch == Arch::A5 ? "950pr" : "910b1", {}, 0);
      assign(key, find_parameter(shipped->parameters_, key).get(), shipped->chip_.provenance.at(key));
    }
  }

  void require_complete(const std::string& name) const {
    std::vector<std::string_view> missing;
    if (!has_arch_) missing.emplace_back("arch");
    for (const Parameter& parameter : parameters_)
      if (lacks(parameter)) missing.emplace_back(parameter.key);
    if (missing.empty()) return;
    const size_t count = missing.size();
    missing.resize(std::min<size_t>(count, 8));
    fail("{} lacks {} parameters ({}{}); give them, or set extends to one of: {}", name, count,
         fmt::join(missing, ", "), count > missing.size() ? ", ..." : "",
         fmt::join(shipped_chip_names(), ", "));
  }

  void read_text(std::string_view text, const fs::path& path, int depth) try {
    toml::table root = parse_toml(text);
    read_header(root, path, depth);
    for (const char* key : {"version", "extends", "name", "description", "arch"}) root.erase(key);
    change_ = ChipChange(chip_);
    read_table(root, "");
    // A carried chip lists all that differs from its parent.
    if (path != kCarriedName) change_.carry_along(chip_);
  } catch (InputError& error) {
    error.attach(path.string(), text);
    throw;
  }

  void read_header(const toml::table& root, const fs::path& path, int depth) {
    const toml::node* version = root.get("version");
    if (!version) fail("a chip file must begin with: version = {}", kVersion);
    if (version->is_string())
      fail_at(location_of(version->source()), "the version must be a number without quotes: version = {}",
              kVersion);
    if (version->value_exact<int64_t>() != kVersion)
      fail_at(location_of(version->source()),
              "chip file version {} is not supported; this ptolab reads version {}", shown(*version),
              kVersion);
    if (const toml::node* parent = root.get("extends")) {
      located(*parent, [&] {
        if (depth == kMostAncestors) fail("chip files extend each other in a circle, or over {} deep", depth);
        read(text_of(*parent, "extends"), path.parent_path(), depth + 1);
      });
      chip_.ancestors.insert(chip_.ancestors.begin(), chip_.name);
    }
    chip_.name = root.contains("name") ? text_of(*root.get("name"), "name") : path.stem().string();
    if (const toml::node* node = root.get("description")) chip_.description = text_of(*node, "description");
    if (const toml::node* node = root.get("arch")) {
      const std::optional<Arch> arch = kArchNames.find(text_of(*node, "arch"));
      if (!arch)
        fail_at(location_of(node->source()), "arch must be one of {}, not {}", fmt::join(kArchNames, ", "),
                shown(*node));
      chip_.arch = *arch;
      has_arch_ = true;
    }
  }

  void read_table(const toml::table& table, const std::string& prefix) {
    for (const auto& [name, node] : table) {
      const std::string key = prefix + std::string(name.str());
      const bool is_parameter = std::ranges::any_of(parameters_, [&](const auto& p) { return p.key == key; });
      if (node.is_table() && !is_parameter && !key.starts_with(kPluginPrefix) && !has_basis(*node.as_table()))
        read_table(*node.as_table(), key + ".");
      else
        located(node, [&, &entry = node] { read_parameter(key, entry); });
    }
  }

  static bool has_basis(const toml::table& table) {
    return std::ranges::any_of(kBasisNames, [&](std::string_view name) { return table.contains(name); });
  }

  /// `node` is a bare value, or {documented|fitted|assumed = value, source = "..."}.
  void read_parameter(const std::string& key, const toml::node& node) {
    const Parameter* parameter = parameter_named(key);
    const toml::node* value = node.is_table() ? nullptr : &node;
    Provenance provenance;
    if (const toml::table* marked = node.as_table()) {
      for (const auto& [name, entry] : *marked) {
        const std::optional<Basis> basis = kBasisNames.find(name.str());
        if (name == "source") {
          provenance.source = text_of(entry, "source");
        } else if (basis && !value) {
          provenance.basis = *basis;
          value = &entry;
        } else {
          fail("{} takes one of {}, and a source; not '{}'", key, fmt::join(kBasisNames, ", "), name.str());
        }
      }
      if (!value) fail("{} has no value; give one of {}", key, fmt::join(kBasisNames, ", "));
    }
    if (parameter && parameter->is_switch() ? !value->is_boolean() : !value->is_number())
      fail("{} must be {}, not {}", key, parameter ? parameter->possible_values() : "a number",
           shown(*value));
    const double number = value->is_floating_point() ? value->as_floating_point()->get()
                                                     : static_cast<double>(*value->value<int64_t>());
    assign(key, number, std::move(provenance));
  }

  void assign(const std::string& key, double value, Provenance provenance) {
    if (key == kCoreRatioKey) return change_.set_core_ratio(value);
    change_.note(key);
    if (key.starts_with(kPluginPrefix))
      chip_.plugin[key.substr(kPluginPrefix.size())] = value;
    else
      find_parameter(parameters_, key).set(value);
    chip_.provenance[key] = std::move(provenance);
  }

  /// Gives an error that has no place of its own the place of `node`.
  static void located(const toml::node& node, const auto& action) {
    try {
      action();
    } catch (InputError& error) {
      if (error.file.empty() && error.location.line == 0) error.location = location_of(node.source());
      throw;
    }
  }

  Chip chip_;
  std::vector<Parameter> parameters_ = parameters_of(chip_);
  ChipChange change_{chip_};
  bool has_arch_ = false;
  bool is_carried_ = false;
};

std::string quoted_text(std::string_view text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value<std::string>(text), toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string header_of(const Chip& chip) {
  return fmt::format("version = {}\nname = {}\ndescription = {}\narch = \"{}\"\n", kVersion,
                     quoted_text(chip.name), quoted_text(chip.description), kArchNames[chip.arch]);
}

std::string value_of(const Chip& chip, const Parameter& parameter) {
  std::string value = fmt::format("{}", parameter.get());
  if (parameter.is_switch()) value = parameter.get() != 0 ? "true" : "false";
  const auto found = chip.provenance.find(parameter.key);
  if (found == chip.provenance.end()) return value;
  const auto& [basis, source] = found->second;
  return fmt::format("{{ {} = {}{} }}", kBasisNames[basis], value,
                     source.empty() ? "" : ", source = " + quoted_text(source));
}

std::string plugin_table(const Chip& chip) {
  std::string text = chip.plugin.empty() ? "" : "\n[plugin]\n";
  for (const auto& [key, value] : chip.plugin) text += fmt::format("{} = {}\n", quoted_text(key), value);
  return text;
}

}  // namespace

std::vector<std::string> shipped_chip_names() {
  std::vector<std::string> names;
  for (const auto& [name, text] : kShippedChips) names.emplace_back(name);
  return names;
}

Chip load_chip(const std::string& name_or_path, const std::vector<std::string>& overrides) {
  ChipReader reader;
  reader.read(name_or_path, {}, 0);
  return reader.finish(name_or_path, overrides);
}

Chip chip_from_text(const std::string& text, const std::vector<std::string>& overrides) {
  ChipReader reader;
  reader.read_carried(text);
  return reader.finish(kCarriedName, overrides);
}

std::string shipped_name_of(const Chip& chip) {
  std::vector<std::string> lineage = chip.ancestors;
  lineage.insert(lineage.begin(), chip.name);
  const auto shipped = std::ranges::find_first_of(lineage, shipped_chip_names());
  return shipped == lineage.end() ? "" : *shipped;
}

std::string chip_text(const Chip& chip) {
  const std::string shipped = shipped_name_of(chip);
  if (shipped.empty()) return to_toml(chip);
  Chip base = load_chip(shipped);
  if (to_toml(base) == to_toml(chip)) return chip.name;

  std::string text = header_of(chip) + fmt::format("extends = {}\n", quoted_text(shipped));
  Chip copy = chip;
  const std::vector<Parameter> own = parameters_of(copy), inherited = parameters_of(base);
  for (size_t i = 0; i < own.size(); ++i)
    if (own[i].get() != inherited[i].get())
      text += fmt::format("{} = {}\n", own[i].key, value_of(chip, own[i]));
  return text + plugin_table(chip);
}

std::string to_toml(const Chip& chip) {
  std::string text = header_of(chip);
  Chip copy = chip;
  std::string table;
  for (const Parameter& parameter : parameters_of(copy)) {
    const size_t name_at = parameter.key.rfind('.') + 1;
    if (name_at > 0 && parameter.key.substr(0, name_at - 1) != table) {
      table = parameter.key.substr(0, name_at - 1);
      text += fmt::format("\n[{}]\n", table);
    }
    text += fmt::format("{} = {}{}{}\n", parameter.key.substr(name_at), value_of(chip, parameter),
                        parameter.meaning.empty() ? "" : "  # ", parameter.meaning);
  }
  return text + plugin_table(chip);
}

}  // namespace ptolab
