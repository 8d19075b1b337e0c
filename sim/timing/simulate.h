#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "models/chip.h"
#include "models/conditions.h"
#include "sim/instruction.h"
#include "sim/timing/usage.h"

namespace ptolab {

struct Transfer;

/// An instruction held its pipe from `start` to `end`, and was complete at `done`. All are in cycles.
struct WorkSpan {
  CoreId core;
  Pipe pipe = Pipe::S;
  Location where;  ///< Of its op.
  double start = 0;
  double end = 0;
  double done = 0;
};

struct TimingOptions {
  std::string model = "detailed";  ///< A built-in model's name, or the path of a plug-in.
  L2State l2 = L2State::Cold;
  LaunchMode launch = LaunchMode::Single;
  bool explain = false;    ///< Also find the critical path.
  std::string trace_path;  ///< Where to write a Chrome trace; empty for none.
  /// If set, it is told of each GM transfer, after those that the transfer had to wait for.
  std::function<void(const Transfer&)> on_transfer;
  /// If set, `simulate` tells it of each instruction that works, in each pipe's order.
  std::function<void(const WorkSpan&)> on_work;
};

/// The cycles that one place in the source adds to the chain of waits that ends last.
struct CriticalStep {
  std::string name;
  Location where;  ///< Nowhere for scalar issue, flags and start-up.
  double cycles = 0;
};

struct Timing {
  /// Who waits for what, if the launch never finishes. There is then no time.
  std::string deadlock;
  Location deadlock_at;

  double time_us = 0;  ///< The task's duration, launch included.
  int64_t cycles = 0;  ///< The same in core cycles.
  double launch_us = 0;

  double clock_mhz = 0;
  /// Whether the time is that of the simulated schedule. If a baseline's formula gave it instead, a pipe's
  /// busy time is the sum of its costs, and there are no stalls and no critical path.
  bool scheduled = true;
  PerCoreKind<CoreUsage> cores{};  ///< Means over the cores of each kind that the launch used.
  Traffic traffic;
  double write_back_us = 0;  ///< What the written bytes that are left in L2 would take to reach HBM.
  /// The roofline: the busiest core's arithmetic at peak rate, and the HBM traffic at peak bandwidth.
  double compute_bound_us = 0;
  double memory_bound_us = 0;
  std::vector<CriticalStep> critical_path;  ///< Longest first. The rest of `time_us` is launch.

  double microseconds(double cycle_count) const { return cycle_count / clock_mhz; }
};

/// Times a launch. `make_launch` is called again for each further pass that is needed, as for a warm L2.
Timing simulate(const Chip& chip, const std::function<std::unique_ptr<Launch>()>& make_launch,
                const TimingOptions& options);

/// Why the launch took that long, for people and for programs. `source` is the kernel's text.
std::string explain(const Timing& timing, std::string_view source);
void add_to_json(const Timing& timing, nlohmann::ordered_json& object);

}  // namespace ptolab
