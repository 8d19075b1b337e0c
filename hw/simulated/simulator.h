#pragma once

#include "hw/device/device.h"
#include "sim/explore/explore.h"

namespace ptolab {

/// Runs the checker and values in one pass, and the timing model in another.
class Simulator final : public Device {
 public:
  RunResult run(const Compiled& compiled, const Chip& chip, const RunRequest& request) override;

 protected:
  /// On the AICPU model, or in a stream. The time includes the launches.
  RunResult run_tasks(const TaskGraph& graph, const Chip& chip, const RunRequest& request) override;
};

/// The simulator's first pass alone: the checker and values, and no time. Several threads may use it at once.
class Evaluator final : public Device {
 public:
  RunResult run(const Compiled& compiled, const Chip& chip, const RunRequest& request) override;
  /// Unlike run_graph, this reports a guess in its result.
  using Device::run_tasks;
};

/// As the Evaluator, but the outputs are what those parameters hold at the start. A made-up tensor is as
/// large as the run's views say.
RunResult starting_contents(const Compiled& compiled, const Chip& chip, const RunRequest& request);

/// Looks for missing dependences, at little cost unless two unordered tasks share a buffer. The request has
/// an argument for every parameter. Of the result, only `findings` and `faulty_task` count.
RunResult check_dependences(const TaskGraph& graph, const Chip& chip, const RunRequest& request);

/// Checks a kernel over many values of the arguments that are not given. For `any_launch`, see explore().
Exploration check_kernel(const Compiled& compiled, const Chip& chip, const RunRequest& request,
                         bool any_launch = false);

/// The request's arguments, with those that are not given made up so that the kernel does work.
/// They come from the kernel as written, so that every choice of the compiler is run on the same ones.
Arguments seeded_arguments(const Kernel& kernel, const Chip& chip, const RunRequest& request, uint64_t seed);

}  // namespace ptolab
