#include "models/chip/linked_parameters.h"

#include <cmath>

#include "models/chip/chip_parameters.h"
#include "models/chip/core_ratio.h"
#include "support/error.h"

namespace ptolab {
namespace {

/// A nominal bandwidth is a round figure, which the 950PR's measurements pass by a little.
constexpr double kMostOverPeak = 1.05;

bool is_far_over_peak(const MemoryParameters& memory) {
  return memory.hbm_gb_s > kMostOverPeak * memory.hbm_peak_gb_s;
}

}  // namespace

bool is_linked_parameter(std::string_view key) {
  return key == "cube_cores" || key == "vector_cores" || key == "memory.hbm_gb_s" ||
         key == "memory.hbm_peak_gb_s";
}

ChipChange::ChipChange(const Chip& before)
    : ratio_before_(before.cube_cores > 0 ? before.vector_cores / before.cube_cores : 0),
      reached_before_(before.memory.hbm_gb_s),
      peak_before_(is_far_over_peak(before.memory) ? reached_before_ : before.memory.hbm_peak_gb_s) {}

void ChipChange::set_core_ratio(double ratio) {
  if (!(ratio >= 1 && ratio <= kMostVectorCoresPerCube) || ratio != std::floor(ratio))
    fail("{} must be a whole number from 1 to {}, not {}", kCoreRatioKey, kMostVectorCoresPerCube, ratio);
  ratio_ = static_cast<int>(ratio);
}

void ChipChange::carry_along(Chip& chip) const {
  const auto follow = [&](const std::string& key, double value, std::string_view leader) {
    const std::vector<Parameter> parameters = parameters_of(chip);
    const Parameter& parameter = find_parameter(parameters, key);
    if (value == parameter.get()) return;
    if (value < parameter.least || value > parameter.most)
      fail("{} follows {} to {}, but must be {}", key, leader, value, parameter.possible_values());
    parameter.set(value);
    chip.provenance[key] = {Basis::Assumed, fmt::format("follows {}", leader)};
  };

  if (keys_.contains("vector_cores")) {
    if (ratio_ && chip.vector_cores != *ratio_ * chip.cube_cores)
      fail("{} = {} makes {} vector cores for {} cube cores, but vector_cores is {}; give one of the two",
           kCoreRatioKey, *ratio_, *ratio_ * chip.cube_cores, chip.cube_cores, chip.vector_cores);
  } else if (ratio_ && chip.cube_cores > 0) {
    follow("vector_cores", *ratio_ * chip.cube_cores, kCoreRatioKey);
  } else if (keys_.contains("cube_cores") && ratio_before_ > 0) {
    follow("vector_cores", ratio_before_ * chip.cube_cores, "cube_cores");
  }

  const std::string reached = "memory.hbm_gb_s", peak = "memory.hbm_peak_gb_s";
  // A fit is of the same HBM, and what it measured outranks the nominal figure.
  const bool is_fitted = keys_.contains(reached) && chip.provenance.at(reached).basis == Basis::Fitted;
  if (keys_.contains(reached) && keys_.contains(peak) && !is_fitted && is_far_over_peak(chip.memory))
    fail("{} must be at most {} ({}), not {}; set one, and the other follows", reached, peak,
         chip.memory.hbm_peak_gb_s, chip.memory.hbm_gb_s);
  if (keys_.contains(reached) == keys_.contains(peak) || reached_before_ <= 0 || peak_before_ <= 0) return;
  if (keys_.contains(peak))
    follow(reached, reached_before_ * (chip.memory.hbm_peak_gb_s / peak_before_), peak);
  else if (!is_fitted)
    follow(peak, peak_before_ * (chip.memory.hbm_gb_s / reached_before_), reached);
}

}  // namespace ptolab
