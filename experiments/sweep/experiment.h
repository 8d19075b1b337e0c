// An experiment file: kernels, crossed with values for the options of `ptolab run`.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "support/input.h"

namespace ptolab {

enum class OptionForm : uint8_t { Switch, Value, Assignments, Folders };

struct SweptOption {
  OptionForm form = OptionForm::Value;
  bool (*names_input)(const std::string& value) = nullptr;  ///< Null if no value is a file's path.
};

/// The options that an experiment may vary, by key: `chip_set` for --chip-set.
using SweptOptions = std::map<std::string, SweptOption>;

/// A chip that is written out in the experiment becomes `chip` and `chip_set`, with its name here.
inline constexpr const char* kChipNameColumn = "chip_set.name";

struct SweepPoint {
  std::string file;
  /// By column: `sync` for a switch or a value, and `arg.rows` for an assignment. Paths are relative to the
  /// experiment's folder.
  std::map<std::string, std::string> values;

  /// Empty for an option that is left at its default.
  std::string value(const std::string& column) const;
  auto operator<=>(const SweepPoint&) const = default;
};

struct Experiment {
  std::string folder;  ///< Absolute.
  SweptOptions options;
  std::vector<std::string> columns;  ///< In the order of the file.
  std::vector<SweepPoint> points;    ///< What the file names last varies fastest.
};

/// Besides `options`, a file may use `shapes`, `other_half`, `tune` and `budget`. Throws InputError, located.
Experiment read_experiment(const Input& file, SweptOptions options, int64_t most_points);

/// What follows the program's name in the command that gives the point's result as JSON.
std::vector<std::string> command_of(const Experiment& experiment, const SweepPoint& point);

/// The value of an option of the form Folders has them with colons between.
std::vector<std::string> folders_in(const std::string& value);

/// Whether the value of that column is a file's path.
bool names_file(const Experiment& experiment, const std::string& column, const std::string& value);

}  // namespace ptolab
