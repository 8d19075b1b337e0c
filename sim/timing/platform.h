// The platform that runs one launch.
#pragma once

#include <string>
#include <vector>

#include "models/estimate/launch_cost.h"
#include "sim/timing/core.h"

namespace ptolab {

/// How the blocks of a launch map to cores. A slot is the cores that run one block at a time.
struct Placement {
  Placement(const Chip& chip, LaunchShape shape);

  int slots = 0;
  int cores_per_slot = 0;

  int slots_per_group = 1;  ///< A group, a cube core with its vector cores, is launched as one.

  int cores() const { return slots * cores_per_slot; }
  /// The cores of one kind that take turns at their program's code. Of a group, two vector cores count at
  /// most: no measurement tells a cost for each core from one for each group.
  int together(LaunchShape shape, CoreKind kind) const {
    if (kind == CoreKind::Cube) return slots;
    return std::min(slots * shape.vector_cores, groups() * kVectorCoresPerBlock);
  }
  int group_of(int slot) const { return slot / slots_per_group; }
  int groups() const { return group_of(slots - 1) + 1; }
  LaunchCost launch_cost(const Chip& chip, LaunchMode mode) const {
    return {chip, static_cast<double>(groups()), mode, cores_per_slot > 1};
  }
};

struct PlatformResult {
  std::vector<Core::Wait> stuck;  ///< Not empty if the launch never finishes.
  int blocks_not_started = 0;
  double cycles = 0;  ///< From the first instruction of the first block.
  std::vector<std::pair<CoreKind, CoreUsage>> cores;
  Traffic traffic;
  WrittenLines left_written;
  std::vector<CriticalStep> critical_path;
};

/// Elaborates a platform for the launch and runs it until no event is left. `listener` may be null. Calls
/// from several threads take turns.
PlatformResult run_platform(const Chip& chip, Models& models, Launch& launch, bool find_critical_path,
                            Listener* listener);

/// Times one launch, which finds the models as earlier ones left them. Of the options, only `launch` and
/// `explain` count. `listener` may be null.
Timing time_launch(const Chip& chip, Models& models, Launch& launch, const TimingOptions& options,
                   Listener* listener);

/// Adds the share of so many cores, which each have `usage`, to a mean over `mean.count`.
void add_usage(const CoreUsage& usage, int cores, CoreUsage& mean);

/// The use of pipes and memory, and the roofline: all of a Timing but its time.
Timing summarise_usage(const Chip& chip, const PlatformResult& result, bool scheduled);

}  // namespace ptolab
