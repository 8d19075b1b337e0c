#include "experiments/sweep/experiment.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <filesystem>
#include <set>

#include "compiler/driver/kernel_source.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_parameters.h"
#include "models/chip/linked_parameters.h"
#include "support/files.h"
#include "support/toml_text.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 1;
constexpr int64_t kMostFileBytes = 1 << 20;
/// Stands for `arg` or `dim` until the kernel is known.
constexpr std::string_view kShape = "shape.";

using Values = std::map<std::string, std::string>;

/// One factor of the cross product. A level sets one column, or as many as a shape has sides.
struct Factor {
  std::string name;
  Location where;
  std::vector<Values> levels;
};

/// A list's items; anything else stands for a list of one.
std::vector<const toml::node*> items_of(const toml::node& node, std::string_view key) {
  if (!node.is_array()) return {&node};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *node.as_array()) items.push_back(&item);
  if (items.empty())
    fail_at(location_of(node.source()), "{} is an empty list, so there would be no points", key);
  return items;
}

class ExperimentReader {
 public:
  ExperimentReader(Experiment& experiment, int64_t most_points)
      : experiment_(experiment), most_points_(most_points) {}

  void read(const toml::table& root) {
    if (const toml::node* version = root.get("version");
        version && text_of(*version, "version") != std::to_string(kVersion))
      fail_at(location_of(version->source()),
              "this experiment has version {}, but this ptolab reads only version {}", shown(*version),
              kVersion);
    const toml::node* kernels = root.contains("kernels") ? root.get("kernels") : root.get("kernel");
    if (kernels == nullptr)
      fail_at({1, 1}, "an experiment needs kernels = [\"FILE\", ...], or [[kernels]] tables");
    const std::vector<Factor> shared =
        factors_of(root, {"version", "description", root.contains("kernels") ? "kernels" : "kernel"});

    for (const toml::node* kernel : items_of(*kernels, "kernels")) {
      const toml::table* table = kernel->as_table();
      const toml::node* files = table != nullptr ? table->get("file") : kernel;
      if (files == nullptr) fail_at(location_of(kernel->source()), "this kernel needs file = \"FILE\"");
      std::vector<Factor> factors = table != nullptr ? factors_of(*table, {"file"}) : std::vector<Factor>{};
      for (const Factor& factor : shared)
        if (std::ranges::find(factors, factor.name, &Factor::name) == factors.end())
          factors.push_back(factor);
      std::ranges::stable_sort(factors, {}, [](const Factor& factor) { return factor.where.line; });
      for (const toml::node* file : items_of(*files, "file"))
        cross(text_of(*file, "file"), location_of(file->source()), factors);
    }
  }

 private:
  std::string text_of(const toml::node& node, const std::string& column) const {
    const Location where = location_of(node.source());
    if (node.is_boolean()) return **node.as_boolean() ? "true" : "false";
    if (node.is_integer()) return std::to_string(**node.as_integer());
    if (node.is_floating_point()) return fmt::format("{}", **node.as_floating_point());
    if (!node.is_string())
      fail_at(where, "{} needs text, numbers or true and false, but has {}", column, shown(node));
    std::string text = **node.as_string();
    if (text.find('\0') != std::string::npos) fail_at(where, "{} has a null character", column);
    if (!names_file(experiment_, column, text)) return text;
    const fs::path folder = experiment_.folder;
    if (std::error_code ignored; !fs::exists(folder / text, ignored)) std::ranges::replace(text, '\\', '/');
    if (std::error_code ignored; !fs::is_regular_file(folder / text, ignored))
      fail_at(where, "there is no file {}; paths start from the experiment's folder",
              (folder / text).string());
    return fs::path(text).is_absolute() ? fs::path(text).lexically_relative(folder).string() : text;
  }

  void add_values(const std::string& column, const toml::node& node, std::vector<Factor>& into) const {
    Factor factor{column, location_of(node.source())};
    const auto option = experiment_.options.find(column);
    for (const toml::node* item : items_of(node, column)) {
      if (option != experiment_.options.end() && option->second.form == OptionForm::Switch &&
          !item->is_boolean())
        fail_at(location_of(item->source()), "{} must be true or false, but is {}", column, shown(*item));
      add_level(factor, {{column, text_of(*item, column)}}, *item);
    }
    into.push_back(std::move(factor));
  }

  /// Folders in a list are searched together, so only a list of lists is a factor.
  void add_folders(const std::string& column, const toml::node& node, std::vector<Factor>& into) const {
    Factor factor{column, location_of(node.source())};
    const std::vector<const toml::node*> items = items_of(node, column);
    for (const toml::node* level :
         std::ranges::any_of(items, &toml::node::is_array) ? items : std::vector{&node}) {
      std::vector<std::string> folders;
      for (const toml::node* item : items_of(*level, column)) {
        std::string text = text_of(*item, column);
        std::error_code ignored;
        if (!fs::exists(fs::path(experiment_.folder) / text, ignored)) std::ranges::replace(text, '\\', '/');
        const fs::path folder = experiment_.folder / fs::path(text);
        if (!fs::is_directory(folder, ignored))
          fail_at(location_of(item->source()),
                  "there is no folder {}; paths start from the experiment's folder", folder.string());
        folders.push_back(text.starts_with('/') ? folder.lexically_relative(experiment_.folder).string()
                                                : text);
        if (folders.back().find(':') != std::string::npos)
          fail_at(location_of(item->source()), "a folder of {} cannot have a colon in its name", column);
      }
      add_level(factor, {{column, fmt::to_string(fmt::join(folders, ":"))}}, *level);
    }
    into.push_back(std::move(factor));
  }

  static void add_level(Factor& factor, Values level, const toml::node& item) {
    if (std::ranges::find(factor.levels, level) != factor.levels.end())
      fail_at(location_of(item.source()), "{} has this value twice", factor.name);
    factor.levels.push_back(std::move(level));
  }

  /// A dotted name, such as memory.hbm_gb_s, is a nest of tables to TOML.
  void add_assignments(const std::string& column, const toml::node& node, std::vector<Factor>& into) const {
    if (!node.is_table()) return add_values(column, node, into);
    for (const auto& [key, inner] : in_file_order(*node.as_table()))
      add_assignments(fmt::format("{}.{}", column, key->str()), *inner, into);
  }

  void add_shapes(const toml::node& node, std::vector<Factor>& into) const {
    Factor factor{"shape", location_of(node.source())};
    for (const toml::node* item : items_of(node, "shapes")) {
      if (!item->is_table())
        fail_at(location_of(item->source()),
                "a shape names its sizes, as in {{m = 128, n = 256}}, but this is {}", shown(*item));
      Values level;
      for (const auto& [key, size] : *item->as_table())
        level[fmt::format("{}{}", kShape, key.str())] = text_of(size, "a shape");
      add_level(factor, std::move(level), *item);
    }
    into.push_back(std::move(factor));
  }

  void add_chip_values(const std::string& column, const toml::node& node, Values& level) const {
    if (node.is_array())
      fail_at(location_of(node.source()), "one chip has one value of {}; for several, use chip_set",
              column.substr(column.find('.') + 1));
    if (const toml::table* table = node.as_table()) {
      for (const auto& [key, inner] : *table)
        add_chip_values(fmt::format("{}.{}", column, key.str()), inner, level);
    } else if (!level.emplace(column, text_of(node, column)).second) {
      fail_at(location_of(node.source()), "{} is given twice", column.substr(column.find('.') + 1));
    }
  }

  /// A name or a file, or a table with the keys of a chip file.
  Values chip_level(const toml::node& node) const {
    const toml::table* table = node.as_table();
    if (table == nullptr) return {{"chip", text_of(node, "chip")}};
    Values level{{"chip", default_chip_name(Arch::A2A3)}};
    for (const auto& [key, value] : *table) {
      if (key == "extends")
        level["chip"] = text_of(value, "chip");
      else if (key != "description" && key != "version")
        add_chip_values(fmt::format("chip_set.{}", key.str()), value, level);
    }
    return level;
  }

  /// A list of chips, one chip, or a table of chips by their names.
  void add_chips(const toml::node& node, std::vector<Factor>& into) const {
    Factor factor{"chip", location_of(node.source())};
    const toml::table* table = node.as_table();
    if (table != nullptr && is_by_name(*table)) {
      for (const auto& [name, chip] : in_file_order(*table)) {
        Values level = chip_level(*chip);
        level[kChipNameColumn] = name->str();
        add_level(factor, std::move(level), *chip);
      }
    } else {
      for (const toml::node* item : items_of(node, "chip")) add_level(factor, chip_level(*item), *item);
    }
    std::set<std::string> names;
    for (const Values& level : factor.levels) {
      const auto name = level.find(kChipNameColumn);
      if (name == level.end() && level.size() > 1) continue;
      const std::string& own = name == level.end() ? level.at("chip") : name->second;
      if (own != level.at("chip") && std::ranges::count(shipped_chip_names(), own) > 0)
        fail_at(factor.where,
                "{0} is a shipped chip's name, but this design extends {1}; give it another name, or "
                "extends = \"{0}\"",
                own, level.at("chip"));
      if (!names.insert(own).second) fail_at(factor.where, "two chips have the name {}", own);
    }
    into.push_back(std::move(factor));
  }

  /// Whether its keys are names of chips, and not those of a chip file.
  static bool is_by_name(const toml::table& table) {
    Chip chip;
    std::set<std::string, std::less<>> keys{"extends", "name", "plugin", std::string(kCoreRatioKey)};
    for (const Parameter& parameter : parameters_of(chip))
      keys.insert(parameter.key.substr(0, parameter.key.find('.')));
    const auto is_own = [&](std::string_view key) { return keys.contains(key.substr(0, key.find('.'))); };
    // A chip may well be called "vector" or "memory", so one other name decides.
    return !table.contains("extends") && std::ranges::any_of(in_file_order(table), [&](const auto& entry) {
      return !is_own(entry.first->str()) && !entry.second->is_number() && entry.first->str() != "description";
    });
  }

  /// Keys may be plural, and have hyphens as options do.
  std::string option_named(const toml::key& key) const {
    std::string name(key.str());
    std::ranges::replace(name, '-', '_');
    const auto is_known = [&](const std::string& word) {
      return word == "shape" || experiment_.options.contains(word);
    };
    if (is_known(name)) return name;
    if (name.ends_with('s') && is_known(name.substr(0, name.size() - 1)))
      return name.substr(0, name.size() - 1);
    std::string known;
    for (const auto& [option, form] : experiment_.options) known += ", " + option;
    fail_at(location_of(key.source()), "an experiment has no key '{}'; there are: kernels, shapes{}",
            key.str(), known);
  }

  std::vector<Factor> factors_of(const toml::table& table,
                                 std::initializer_list<std::string_view> others) const {
    std::vector<Factor> factors;
    for (const auto& [key, node] : in_file_order(table)) {
      if (std::ranges::find(others, key->str()) != others.end()) continue;
      const std::string name = option_named(*key);
      if (name == "shape")
        add_shapes(*node, factors);
      else if (name == "chip")
        add_chips(*node, factors);
      else if (experiment_.options.at(name).form == OptionForm::Folders)
        add_folders(name, *node, factors);
      else if (experiment_.options.at(name).form != OptionForm::Assignments)
        add_values(name, *node, factors);
      else if (node->is_table())
        add_assignments(name, *node, factors);
      else
        fail_at(location_of(node->source()), "{0} must be a table, as in {0} = {{NAME = [1, 2]}}",
                key->str());
    }
    return factors;
  }

  void cross(const std::string& file, Location where, const std::vector<Factor>& factors) {
    double count = 1;
    for (const Factor& factor : factors) count *= static_cast<double>(factor.levels.size());
    if (const double all = count + static_cast<double>(experiment_.points.size());
        all > static_cast<double>(most_points_))
      fail_at(where, "with this kernel there are {:.0f} points, but the limit is {} (--max-points)", all,
              most_points_);
    const bool is_graph = is_graph_file(file);

    for (size_t number = 0; number < static_cast<size_t>(count); ++number) {
      SweepPoint& point = experiment_.points.emplace_back(SweepPoint{file});
      size_t stride = static_cast<size_t>(count);
      for (const Factor& factor : factors) {
        stride /= factor.levels.size();
        for (const auto& [name, value] : factor.levels[number / stride % factor.levels.size()]) {
          const std::string column =
              name.starts_with(kShape) ? (is_graph ? "dim." : "arg.") + name.substr(kShape.size()) : name;
          if (!point.values.emplace(column, value).second) fail_at(factor.where, "{} is given twice", column);
          if (std::ranges::find(experiment_.columns, column) == experiment_.columns.end())
            experiment_.columns.push_back(column);
        }
      }
    }
  }

  Experiment& experiment_;
  const int64_t most_points_;
};

}  // namespace

std::string SweepPoint::value(const std::string& column) const {
  const auto found = values.find(column);
  return found == values.end() ? "" : found->second;
}

std::vector<std::string> folders_in(const std::string& value) {
  std::vector<std::string> folders;
  boost::split(folders, value, [](char c) { return c == ':'; });
  std::erase(folders, "");
  return folders;
}

bool names_file(const Experiment& experiment, const std::string& column, const std::string& value) {
  const auto exists = [&] {
    std::error_code ignored;
    return fs::is_regular_file(fs::path(experiment.folder) / value, ignored);
  };
  if (column == "chip")
    return value.ends_with(".toml") || (std::ranges::count(shipped_chip_names(), value) == 0 && exists());
  if (column.starts_with("arg.")) return value.ends_with(".npy") || exists();
  const auto option = experiment.options.find(column);
  if (option == experiment.options.end()) return column == "file";
  return option->second.names_input != nullptr && option->second.names_input(value);
}

Experiment read_experiment(const Input& file, SweptOptions options, int64_t most_points) {
  const std::string& path = file.path;
  const std::string text = file.text(kMostFileBytes, "the limit for experiment files");
  options.insert(
      {{"tune", {OptionForm::Switch}},
       {"budget", {OptionForm::Value}},
       {"other_half", {OptionForm::Value, [](const std::string& value) { return !value.empty(); }}}});
  Experiment experiment{fs::weakly_canonical(fs::absolute(path).parent_path()).string(), std::move(options)};
  try {
    ExperimentReader(experiment, most_points).read(parse_toml(text));
  } catch (InputError& error) {
    error.attach(path, text);
    throw;
  }
  return experiment;
}

std::vector<std::string> command_of(const Experiment& experiment, const SweepPoint& point) {
  const bool tunes = point.value("tune") == "true";
  std::vector<std::string> words{tunes ? "tune" : "run", "--json"};
  if (tunes) words.insert(words.end(), {"--topn=1", "--workers=1", "--run-best"});
  for (const auto& [column, value] : point.values) {
    std::string option = column.substr(0, column.find('.'));
    const OptionForm form = experiment.options.at(option).form;
    // `tune` would write to the table, which other points read.
    if (value.empty() || option == "tune" || option == "other_half" ||
        option == (tunes ? "tuning_table" : "budget"))
      continue;
    std::ranges::replace(option, '_', '-');
    if (form == OptionForm::Assignments)
      words.push_back(fmt::format("--{}={}={}", option, column.substr(option.size() + 1), value));
    else if (form == OptionForm::Folders)
      for (const std::string& folder : folders_in(value))
        words.push_back(fmt::format("--{}={}", option, folder));
    else if (form == OptionForm::Value)
      words.push_back(fmt::format("--{}={}", option, value));
    else if (value == "true")
      words.push_back("--" + option);
  }
  words.insert(words.end(), {"--", point.file});
  if (const std::string half = point.value("other_half"); !half.empty()) words.push_back(half);
  return words;
}

}  // namespace ptolab
