#include "experiments/profile/profiled_chip.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "experiments/profile/vendor_operators.h"
#include "models/chip/chip_file.h"

namespace ptolab::profiling {
namespace {

/// A core's time is its cycles at the rated clock, times the waves of blocks. So the cycles of all blocks
/// over that time give the clock if there was one wave, and at most half of any chip's if there were more.
constexpr double kLeastMhz = 950, kMostMhz = 3000, kMhzStep = 10;
/// Shorter times have too few digits.
constexpr double kLeastUs = 0.5;
/// An operator's tiling may leave a few cores idle.
constexpr double kLeastShareOfCores = 0.85;
constexpr double kMostBlocks = 256;

struct Evidence {
  std::optional<double> clock_mhz;
  int busy_groups = 0;  ///< The most cube cores, or pairs of vector cores, that ran one operator at once.
  bool is_first_generation = false;
};

double figure(const ResultRecord& record, const std::string& key) {
  const auto found = record.figures.find(key);
  return found == record.figures.end() ? 0 : found->second;
}

/// Without cycles: the vendor's large operators launch a block on each core, and they take most of the time.
int groups_by_blocks(const ResultSet& profile, const std::vector<Chip>& chips) {
  std::map<std::tuple<std::string, std::string, double>, double> times_us;
  for (const ResultRecord& record : profile.records)
    times_us[{record.detail("type"), record.detail("core"), figure(record, "blocks")}] +=
        record.time_us.value_or(0);
  std::map<int, double> votes;
  for (const auto& [launch, time_us] : times_us) {
    const auto& [type, core, blocks] = launch;
    const bool may_be_cube =
        core.find("VECTOR") == std::string::npos && core.find("AIV") == std::string::npos;
    const auto filled = std::ranges::find_if(chips, [&, count = blocks](const Chip& chip) {
      return count == chip.vector_cores || (may_be_cube && count == chip.cube_cores);
    });
    if (filled != chips.end() && is_known_operator(type)) votes[filled->cube_cores] += time_us;
  }
  const auto most = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  return most == votes.end() ? 0 : most->first;
}

Evidence evidence_in(const ResultSet& profile, const std::vector<Chip>& chips) {
  Evidence found;
  std::vector<double> clocks;
  for (const ResultRecord& record : profile.records) {
    if (figure(record, "core_cycles") > 0) return {.is_first_generation = true};
    const bool on_cube = figure(record, "cube_cycles") > 0 && figure(record, "cube_us") > 0;
    const std::string kind = on_cube ? "cube" : "vector";
    const double blocks = figure(record, "blocks"), us = figure(record, kind + "_us");
    if (blocks < 1 || blocks > kMostBlocks || us < kLeastUs) continue;
    const double mhz = figure(record, kind + "_cycles") / us / blocks;
    if (!(mhz >= kLeastMhz && mhz <= kMostMhz)) continue;
    clocks.push_back(mhz);
    const double groups = on_cube ? blocks : std::ceil(blocks / kVectorCoresPerBlock);
    found.busy_groups = std::max(found.busy_groups, static_cast<int>(groups));
  }
  if (clocks.empty()) return {.busy_groups = groups_by_blocks(profile, chips)};
  found.clock_mhz = std::round(spread_of(std::move(clocks)).median_us / kMhzStep) * kMhzStep;
  return found;
}

/// Nothing if the operators were too small to tell.
std::optional<int> cube_cores_for(int busy_groups, const std::vector<Chip>& chips) {
  std::optional<int> cores;
  for (const Chip& chip : chips)
    if (busy_groups <= chip.cube_cores && busy_groups >= kLeastShareOfCores * chip.cube_cores)
      cores = std::min(cores.value_or(chip.cube_cores), chip.cube_cores);
  const int fewest = std::ranges::min_element(chips, {}, &Chip::cube_cores)->cube_cores;
  return cores || busy_groups < fewest ? cores : busy_groups;
}

}  // namespace

ProfiledChip chip_for(const ResultSet& profile, SourceOptions given) {
  std::vector<Chip> chips;
  for (const std::string& name : shipped_chip_names()) chips.push_back(load_chip(name));
  const Evidence shown = evidence_in(profile, chips);
  const std::optional<int> cores = cube_cores_for(shown.busy_groups, chips);
  std::vector<std::string> settings;
  if (cores)
    settings = {fmt::format("cube_cores={}", *cores),
                fmt::format("vector_cores={}", *cores * kVectorCoresPerBlock)};
  if (shown.clock_mhz) settings.push_back(fmt::format("clock_mhz={}", *shown.clock_mhz));

  ProfiledChip result;
  const bool is_named = !given.chip.empty();
  if (!is_named) {
    const Chip usual = load_chip(default_chip_name(Arch::A2A3));
    const auto distance = [&](const Chip& chip) {
      return std::pair{std::abs(chip.cube_cores - cores.value_or(usual.cube_cores)),
                       std::abs(chip.clock_mhz - shown.clock_mhz.value_or(usual.clock_mhz))};
    };
    given.chip = std::ranges::min_element(chips, {}, distance)->name;
    given.chip_overrides.insert(given.chip_overrides.begin(), settings.begin(), settings.end());
  }
  const Chip& chip = result.chip = load_chip(given.chip, given.chip_overrides);
  result.source = std::move(given);

  const bool same_cores =
      cores == chip.cube_cores && chip.cube_cores * kVectorCoresPerBlock == chip.vector_cores;
  const bool same_clock = std::abs(shown.clock_mhz.value_or(0) - chip.clock_mhz) < kMhzStep;
  if (!is_named && same_cores) result.from_file.emplace_back("cores");
  if (!is_named && same_clock) result.from_file.emplace_back("clock");
  if (cores && !same_cores)
    result.notes.push_back(
        fmt::format("the core count differs: the file's operators run on {} cube and {} vector cores, but "
                    "the simulated {} "
                    "has {} and {}",
                    *cores, *cores * kVectorCoresPerBlock, chip.name, chip.cube_cores, chip.vector_cores));
  if (shown.clock_mhz && !same_clock)
    result.notes.push_back(
        fmt::format("the clock differs: the file's cycles and times give {} MHz, but the simulated {} has {}",
                    *shown.clock_mhz, chip.name, chip.clock_mhz));
  if (shown.is_first_generation)
    result.notes.push_back(
        fmt::format("the chip differs: the file is from a first-generation one, with one kind of core, but "
                    "{} is simulated",
                    chip.name));
  else if (!cores && !is_named)
    result.notes.push_back(fmt::format(
        "the file does not show how many cores its chip has, so {} is assumed; name the chip with --chip",
        chip.name));
  return result;
}

}  // namespace ptolab::profiling
