// Why a graph took as long as it did.
#pragma once

#include "sim/aicpu/run.h"

namespace ptolab {

/// What can be told from swimlane records alone, so for measured and simulated runs alike. The latencies are
/// medians, and empty if there was no such case.
struct DispatchFigures {
  double time_us = 0;                     ///< From the first start to the last end.
  std::optional<double> idle_start_us;    ///< Dispatch to start, on an idle core that has run before.
  std::optional<double> first_start_us;   ///< The same for a core's first task.
  std::optional<double> back_to_back_us;  ///< End to next start, the next task already sent.
  std::optional<double> seen_us;          ///< End until the scheduler sees it.
  int64_t early = 0;                      ///< Early dispatches. They are in no latency that ends at a start.
};
DispatchFigures figures_of(std::span<const CoreDispatch> dispatches);

/// Empty for no values.
std::optional<double> median_of(std::vector<double> values);

/// The parts of the critical path outside kernels.
enum class Overhead : uint8_t { Submission, Completion, Dispatch, Pickup, Doorbell };
inline constexpr EnumNames<Overhead, 5> kOverheadNames{
    {{"submission", "completion", "dispatch", "pickup", "doorbell"}}};

/// Why a core ran no kernel. Of those from `Dispatch` on, the first that applies is given.
enum class IdleCause : uint8_t {
  Pickup,           ///< Its next task had been sent.
  Staged,           ///< Its next task had been sent early, and the doorbell not yet rung.
  Completion,       ///< Its scheduler had not yet seen the last one end.
  Dispatch,         ///< A task for its kind was ready, and not yet sent.
  QueuedElsewhere,  ///< One was waiting in the pending slot of a busy core.
  FullRing,         ///< One lacked only its submission, and the orchestrator was stalled.
  Submission,       ///< One lacked only its submission.
  Dependences,      ///< All were waiting for producers.
  NoWorkLeft,
};
inline constexpr EnumNames<IdleCause, 9> kIdleCauseNames{
    {{"pickup", "staged", "completion", "dispatch", "queued elsewhere", "full ring", "submission",
      "dependences", "no work left"}}};

struct GraphAnalysis {
  struct Kernel {
    int64_t tasks = 0;
    int64_t dispatches = 0;
    double busy_us = 0;      ///< Summed over cores.
    double critical_us = 0;  ///< On the critical path.

    double mean_us() const { return dispatches > 0 ? busy_us / static_cast<double>(dispatches) : 0; }
  };
  /// Means over all the chip's cores of one kind. With the launch they add up to the graph's time.
  struct Cores {
    int count = 0;
    double busy_us = 0;
    EnumArray<IdleCause, double, 9> idle_us{};
  };
  struct Step {
    int dispatch = 0;
    bool waited_for_core = false;  ///< It follows the step before for want of a core, not for its data.
  };

  DispatchFigures figures;
  std::vector<Kernel> kernels;  ///< As GraphRun::kernels.
  /// The chain of kernels that ends last, earliest first. With the overheads and the launch it adds up to the
  /// time.
  std::vector<Step> path;
  EnumArray<Overhead, double, 5> overhead_us{};
  double dependence_bound_us = 0;  ///< The longest chain of edges, on unlimited cores at no cost.
  PerCoreKind<Cores> cores{};
};

/// For a run that did not deadlock.
GraphAnalysis analyse(const GraphRun& run);

}  // namespace ptolab
