// The parameters that a fit may move.
#pragma once

#include <string>
#include <vector>

#include "models/chip.h"

namespace ptolab::validation {

/// It is fitted as a ratio to its first value. That of a rate is upside down, so that times are linear in it.
struct Unknown {
  enum class Kind : uint8_t {
    Smooth,
    Capacity,  ///< Of L2. Times that do not change near its value may do so far from it.
    Stepped,   ///< It can only be doubled or halved.
  };

  std::string key;
  size_t place = 0;  ///< In parameters_of().
  Kind kind = Kind::Smooth;
  bool is_rate = false;
  bool is_whole = false;
  bool is_share = false;  ///< It scales the effect of another parameter.
  double first = 0;
  double least_ratio = 0, most_ratio = 0;

  /// As a chip file will show it.
  double value_at(double ratio) const;
};

/// Those that `keys` names, or without any all that the detailed model's time of a launch depends on, but
/// for the `kept` ones. Throws InputError for a key that cannot be fitted.
std::vector<Unknown> unknowns_of(Chip chip, const std::vector<std::string>& keys,
                                 const std::vector<std::string>& kept);

}  // namespace ptolab::validation
