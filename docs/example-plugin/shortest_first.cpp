// A scheduling policy: the shortest ready task goes first, and none waits behind another on a busy core.
//
//   ptolab replay deps.json --measured chip_swimlane_records.json --policy ./shortest_first.so
#include "models/policy.h"

namespace {

class ShortestFirst final : public ptolab::SchedulingPolicy {
 public:
  explicit ShortestFirst(std::span<const ptolab::PolicyTask> tasks) : tasks_(tasks) {}

  double priority(int task, double) override { return -tasks_[task].block_us; }
  bool may_wait_on_core(int) override { return false; }

 private:
  std::span<const ptolab::PolicyTask> tasks_;
};

}  // namespace

PTOLAB_POLICY(const ptolab::Chip&, std::span<const ptolab::PolicyTask> tasks,
              std::unique_ptr<ptolab::SchedulingPolicy>& policy) {
  policy = std::make_unique<ShortestFirst>(tasks);
}
