#include "experiments/calibrate/unknowns.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/chip/chip_parameters.h"
#include "support/error.h"

namespace ptolab::validation {
namespace {

constexpr std::string_view kL2Size = "memory.l2_bytes", kL2Share = "memory.l2_usable_share";
constexpr std::array<std::string_view, 11> kSteppedKeys{
    "fetch.vector_cache_bytes", "fetch.cube_cache_bytes", "scalar.cache_bytes",   "scalar.cube_cache_bytes",
    "cube.box_depth_bytes",     "cube.box_side",          "vector.repeat_blocks", "dma.request_bytes",
    "dma.sector_bytes",         "dma.misaligned_bytes",   "memory.l2_line_bytes"};
constexpr std::array<std::string_view, 9> kTimingPrefixes{
    "clock_mhz", "sync.", "launch.", "scalar.", "cube.", "fetch.", "vector.", "dma.", "memory."};
/// The first is only the roofline's and the second the AICPU's. No launch tells the third from its fixed
/// cost, or the fourth from scalar.data_miss_cycles.
constexpr std::array<std::string_view, 4> kOnlyByName{"memory.hbm_peak_gb_s", "fetch.cold_core_cycles",
                                                      "fetch.first_miss_cycles", "scalar.miss_cycles"};
constexpr std::array<std::string_view, 4> kRateWords{"clock_mhz", "bytes_per_cycle", "gb_s", "outstanding"};
constexpr double kWidestRatio = 1000;

bool is_among(const auto& keys, std::string_view key) { return std::ranges::count(keys, key) > 0; }

bool can_be_fitted(const Parameter& parameter) {
  return parameter.is_real() || parameter.key == kL2Size || is_among(kSteppedKeys, parameter.key);
}

bool is_usual(const Parameter& parameter, const std::vector<std::string>& kept) {
  // Times show only the product of the two.
  if (parameter.key == kL2Share) return is_among(kept, kL2Size);
  return can_be_fitted(parameter) && parameter.get() > 0 && !is_among(kOnlyByName, parameter.key) &&
         std::ranges::any_of(kTimingPrefixes, [&](auto prefix) { return parameter.key.starts_with(prefix); });
}

Unknown unknown_of(const Parameter& parameter, size_t place) {
  const std::string& key = parameter.key;
  if (!can_be_fitted(parameter))
    fail("{} is {}; only real numbers can be fitted, and {}, {}", key, parameter.possible_values(), kL2Size,
         fmt::join(kSteppedKeys, ", "));
  if (parameter.get() == 0) fail("{} is 0, and is fitted by ratios; give it a first guess above 0", key);
  using enum Unknown::Kind;
  const bool is_rate =
      std::ranges::any_of(kRateWords, [&](auto word) { return key.find(word) != std::string::npos; });
  const double least = std::max(parameter.least / parameter.get(), 1 / kWidestRatio);
  const double most = std::min(parameter.most / parameter.get(), kWidestRatio);
  return {key,
          place,
          key == kL2Size || key == kL2Share ? Capacity
          : parameter.is_real()             ? Smooth
                                            : Stepped,
          is_rate,
          !parameter.is_real(),
          key.ends_with("_share") && key != kL2Share,
          parameter.get(),
          is_rate ? 1 / most : least,
          is_rate ? 1 / least : most};
}

}  // namespace

double Unknown::value_at(double ratio) const {
  if (ratio == 1) return first;
  const double value = is_rate ? first / ratio : first * ratio;
  return is_whole ? std::round(value) : std::stod(fmt::format("{:.4g}", value));
}

std::vector<Unknown> unknowns_of(Chip chip, const std::vector<std::string>& keys,
                                 const std::vector<std::string>& kept) {
  const std::vector<Parameter> parameters = parameters_of(chip);
  for (const std::string& key : kept)
    if (is_among(keys, find_parameter(parameters, key).key)) fail("{} cannot be both fitted and kept", key);
  std::vector<Unknown> unknowns;
  const auto add = [&](const Parameter& parameter) {
    if (std::ranges::count(unknowns, parameter.key, &Unknown::key) == 0)
      unknowns.push_back(unknown_of(parameter, &parameter - parameters.data()));
  };
  for (const std::string& key : keys) add(find_parameter(parameters, key));
  for (const Parameter& parameter : parameters)
    if (keys.empty() && is_usual(parameter, kept) && !is_among(kept, parameter.key)) add(parameter);
  return unknowns;
}

}  // namespace ptolab::validation
