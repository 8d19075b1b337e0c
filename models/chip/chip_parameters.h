// The table of a chip's parameters, which the reader, the writer, overrides and calibration all go by.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "models/chip.h"

namespace ptolab {

/// One number or switch of a chip, bound to the field that holds it.
struct Parameter {
  std::string key;  ///< Such as "memory.hbm_gb_s".
  std::variant<double*, int*, int64_t*, bool*> field;
  double least = 0;
  double most = 0;
  std::string_view meaning;
  bool power_of_two = false;
  /// What a file without it gets. A parameter that is added states here the value at which it changes no
  /// time, so that stored chips, libraries and records keep their results.
  std::optional<double> if_absent;

  bool is_switch() const { return std::holds_alternative<bool*>(field); }
  bool is_real() const { return std::holds_alternative<double*>(field); }
  double get() const;
  /// Refuses an impossible value, naming the possible ones.
  void set(double value) const;
  /// Such as "a whole number from 1 to 1024".
  std::string possible_values() const;
};

std::vector<Parameter> parameters_of(Chip& chip);

/// Refuses an unknown key, naming the keys of its table, or else the tables.
const Parameter& find_parameter(const std::vector<Parameter>& parameters, std::string_view key);

/// Refuses values that are each possible, but not together.
void check_consistent(const Chip& chip);

}  // namespace ptolab
