// The order in which the AICPU's schedulers take ready tasks. A plug-in is a shared library with:
//
//   PTOLAB_POLICY(const ptolab::Chip& chip, std::span<const ptolab::PolicyTask> tasks,
//                 std::unique_ptr<ptolab::SchedulingPolicy>& policy) { policy = ...; }
//
// It is called before each simulation. `chip` and `tasks` outlive the policy.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "models/plugin.h"

namespace ptolab {

/// Which cores a block of a task takes. Each shape has a ready queue.
enum class TaskShape : uint8_t { Mixed, Cube, Vector, Dummy };
inline constexpr EnumNames<TaskShape, 4> kTaskShapeNames{{{"mixed", "cube", "vector", "dummy"}}};

/// A task is known by its place in the order of submission, in which producers come first.
struct PolicyTask {
  std::string_view kernel;
  TaskShape shape = TaskShape::Dummy;
  int blocks = 1;
  double block_us = 0;  ///< Its longest block: as given, or as simulated under the documented policy.
  std::span<const int> consumers;
};

class SchedulingPolicy {
 public:
  virtual ~SchedulingPolicy() = default;

  /// Asked when a task becomes ready, and again when it goes back with blocks left. A queue yields its
  /// highest priority first, and equals in the order in which they came.
  virtual double priority(int task, double now_us) = 0;
  /// Whether a block may go into the pending slot of a busy core, rather than wait for an idle one.
  virtual bool may_wait_on_core(int /*task*/) { return true; }
};

}  // namespace ptolab

#define PTOLAB_POLICY                                                             \
  extern "C" __attribute__((visibility("default"))) int ptolab_policy_version() { \
    return ptolab::kPluginVersion;                                                \
  }                                                                               \
  extern "C" __attribute__((visibility("default"))) void ptolab_policy_install
