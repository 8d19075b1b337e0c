// Parameters that describe one thing together, so that a change of one carries the other along.
#pragma once

#include <optional>
#include <set>

#include "models/chip.h"

namespace ptolab {

/// Another way to give `vector_cores`. A chip does not store it.
inline constexpr std::string_view kCoreRatioKey = "vector_cores_per_cube";

/// Whether a change of another parameter may carry this one along.
bool is_linked_parameter(std::string_view key);

/// What one chip file, or one list of overrides, changes in the chip that it starts from.
class ChipChange {
 public:
  explicit ChipChange(const Chip& before);

  void note(const std::string& key) { keys_.insert(key); }
  /// Refuses one that is no whole number in range.
  void set_core_ratio(double ratio);

  /// Keeps the ratio of vector to cube cores, and that of HBM's two bandwidths, where only one side was
  /// given.
  /// Refuses two sides that contradict each other.
  void carry_along(Chip& chip) const;

 private:
  int ratio_before_;
  double reached_before_, peak_before_;
  std::optional<int> ratio_;
  std::set<std::string> keys_;
};

}  // namespace ptolab
