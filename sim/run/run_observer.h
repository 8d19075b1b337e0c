#pragma once

#include "sim/values/value_engine.h"

namespace ptolab {

/// Stands between a run and its values.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  /// Gets every instruction, in its core's program order.
  virtual void issued(const ExecutedOp& op, int32_t core, const RunState& run) = 0;
  /// Gets each Work instruction when it runs, and must give it to `values`. A pipe keeps its order of issue.
  virtual void apply(const ExecutedOp& op, int32_t core, RunState& run, ValueEngine& values) = 0;
};

}  // namespace ptolab
