#pragma once

#include "sim/interpreter/run_state.h"

namespace ptolab {

class RunObserver;

struct ExecuteOptions {
  int blocks = 1;
  bool check = true;         ///< Look for races too. Deadlocks, misused flags and bounds are always noticed.
  bool ideal = false;        ///< The kernel has no flags, and each op is taken to wait for its producers.
  std::vector<int> outputs;  ///< The parameters whose final contents are wanted.
  Limits limits;
  bool starting_contents = false;   ///< Give what `outputs` held before the run, which needs no values.
  uint8_t stale_byte = 0;           ///< What on-chip memory holds before the kernel writes it.
  RunObserver* observer = nullptr;  ///< With one, values are always computed.
};

struct Execution {
  RunRecord record;
  bool deadlocked = false;
  std::vector<Tensor> outputs;  ///< Empty after a deadlock.
  /// For each, the made-up arguments that went into what the kernel wrote there. For one that it never
  /// writes, the argument itself if that is made up.
  std::vector<Taint> output_taints;
};

/// Runs a kernel without timing, in one order that hardware could take. The order does not depend on the
/// chip's speed, so values are the same on every run. They are computed only if outputs or control flow
/// need them, or to tell whether a mask or an index picks garbage.
Execution execute(const Executable& executable, const Arguments& arguments, const ExecuteOptions& options);

}  // namespace ptolab
