// The built-in scheduling policies.
#include "models/registry.h"

#include <algorithm>
#include <array>

#include "support/arithmetic.h"

namespace ptolab {
namespace {

class FirstInFirstOut final : public SchedulingPolicy {
 public:
  double priority(int, double) override { return 0; }
};

/// A task's priority is the longest chain of work from its start to the end of the graph.
class CriticalPathFirst final : public SchedulingPolicy {
 public:
  CriticalPathFirst(const Chip& chip, std::span<const PolicyTask> tasks) : remaining_us_(tasks.size()) {
    for (size_t i = tasks.size(); i-- > 0;) {
      const PolicyTask& task = tasks[i];
      for (const int consumer : task.consumers)
        remaining_us_[i] = std::max(remaining_us_[i], remaining_us_[consumer]);
      const int cores = task.shape == TaskShape::Vector ? chip.vector_cores : chip.cube_cores;
      remaining_us_[i] += task.block_us * static_cast<double>(ceil_div(task.blocks, std::max(cores, 1)));
    }
  }

  double priority(int task, double) override { return remaining_us_[task]; }

 private:
  std::vector<double> remaining_us_;
};

using Made = std::unique_ptr<SchedulingPolicy>;

constexpr std::array<BuiltInPolicy, 2> kPolicies{{
    {kDocumentedPolicy, "the runtime's own: ready tasks in the order in which they became ready",
     [](const Chip&, std::span<const PolicyTask>) -> Made { return std::make_unique<FirstInFirstOut>(); }},
    {"critical-path", "the ready task with the longest chain of work behind it first",
     [](const Chip& chip, std::span<const PolicyTask> tasks) -> Made {
       return std::make_unique<CriticalPathFirst>(chip, tasks);
     }},
}};

}  // namespace

std::span<const BuiltInPolicy> built_in_policies() { return kPolicies; }

}  // namespace ptolab
