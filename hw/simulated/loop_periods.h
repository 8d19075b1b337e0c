// The pace of the loops that the pipeliner has looked at, beside the least that they could take.
//
//   loop on line 57 (cube) and line 141 (vector): 2 stages, lead 2, 1 tile with slots
//     2.79 us a trip; at least 2.70 us for cube FIX, and 0.31 us for the chain through line 178
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "compiler/passes/loop_plan.h"
#include "sim/timing/simulate.h"

namespace ptolab {

/// Listens to the first block of a run. All figures are of the middle half of a loop's trips there, so they
/// include what the other blocks cost it.
class LoopPeriods {
 public:
  /// `plans` may be null. This must outlive the use of `options`.
  LoopPeriods(std::shared_ptr<const LoopPlans> plans, TimingOptions& options);
  LoopPeriods(const LoopPeriods&) = delete;

  void add_to_json(const Timing& timing, nlohmann::ordered_json& object) const;
  std::string text(const Timing& timing) const;

 private:
  std::shared_ptr<const LoopPlans> plans_;
  std::vector<WorkSpan> spans_;
};

}  // namespace ptolab
