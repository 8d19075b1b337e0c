// A further pass over a run, without checker and time, that shows each op with its values.
#pragma once

#include "hw/inspect/op_run.h"
#include "sim/values/value_engine.h"

namespace ptolab {

/// One instruction. A few ops, such as gathers from GM, make several in one OpRun.
struct TracedOp {
  const ExecutedOp& op;
  const OpRun& run;
  const Task& task;
  const Arguments& arguments;  ///< The task's.
  RunState& state;             ///< Its lineage follows the seeded arguments too.
  ValueEngine& values;

  /// The core that holds the destination.
  int32_t target() const { return op.remote_subblock < 0 ? run.core : peer_of(run.core, op.remote_subblock); }
  /// The graph's parameter that it touches in GM, or a negative number for each FIFO's slots.
  int parameter() const {
    const int buffer = op.work.global.buffer;
    return buffer < std::ssize(task.parameters) ? task.parameters[buffer] : -buffer - 1;
  }
};

class Tracer {
 public:
  virtual ~Tracer() = default;
  virtual void before(const TracedOp&) {}
  virtual void after(const TracedOp&) = 0;
};

void trace_run(const InspectedRun& run, Tracer& tracer);

}  // namespace ptolab
