// From fused kernels and the settings of their knobs to tile IR.
#pragma once

#include "compiler/stages/knob.h"
#include "compiler/stages/stage.h"
#include "compiler/tiling/tiler.h"

namespace ptolab::graphs {

struct ScheduledKernel {
  KnobSettings settings;  ///< Of each of its knobs, without prefix.
  TiledKernel tiled;
};

class KernelStage {
 public:
  /// `dispatch` and `chip` must outlive it. Schedules are chosen for the symbols' values in `hints`.
  KernelStage(const Dispatch& dispatch, std::string graph_name, const Chip& chip, DimensionValues hints,
              LaunchMode launch, double work_factor);
  KernelStage(const KernelStage&) = delete;

  static std::vector<PassInfo> passes();
  const DimensionValues& hints() const { return hints_; }
  const std::vector<KernelKnobs>& knobs() const { return knobs_; }
  std::optional<double> estimate_us(int kernel, const KnobSettings& own);

  /// What each kernel gets of `settings`, without prefixes: those for all kernels, where they are legal, and
  /// then its own. Throws InputError for a knob that does not exist, or a value that is legal for no kernel.
  std::vector<KnobSettings> settings_by_kernel(const KnobSettings& settings) const;
  /// Fills the knobs that `own` leaves open, with the estimate's choice number `rank` or greedily, and writes
  /// the tasks. Nothing if it has no such choice.
  std::optional<ScheduledKernel> schedule(int kernel, const KnobSettings& own, bool greedy, size_t rank);
  /// Whether it is of the kind that reordering makes faster. On others, it loses about as often as it gains.
  bool gains_by_reordering(int kernel, const ScheduledKernel& scheduled);

 private:
  PartialSchedule partial(int kernel, const KnobSettings& own) const;

  std::string graph_name_;
  DimensionValues hints_;
  std::vector<int> readers_;
  TilingContext context_;
  double work_factor_;
  std::vector<FusedKernel> kernels_;
  std::vector<std::unique_ptr<Tiler>> tilers_;
  std::vector<KernelKnobs> knobs_;
  /// By a kernel's key and what was given, so that equal kernels are priced once.
  std::map<std::pair<std::string, PartialSchedule>, std::vector<Schedule>> rankings_;
};

}  // namespace ptolab::graphs
