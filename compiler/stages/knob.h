#pragma once

#include <map>
#include <string>
#include <vector>

namespace ptolab {

/// Values by knob. `rows` sets that knob of every kernel that has it, and `k1.rows` that of kernel 1 alone.
/// An empty value keeps what would be inherited.
using KnobSettings = std::map<std::string, std::string>;

/// As in "k0.cols=512 k0.rows=8".
std::string to_string(const KnobSettings& settings);

struct Knob {
  std::string name;
  /// What a search tries, ascending if they are numbers. Not every combination fits the chip.
  std::vector<std::string> values;
  std::string range;  ///< Everything that is legal, in words; numbers between the listed values can be.
  std::string meaning;
};

/// The schedules of one fused kernel. Kernels' knobs are independent of each other's.
struct KernelKnobs {
  std::string prefix;  ///< "k0." for the first.
  std::string name;
  /// A hash of what the kernel computes, on which shapes and chip: the key of a tuning table's entry.
  std::string key;
  std::vector<Knob> knobs;  ///< Their names have no prefix.
};

}  // namespace ptolab
