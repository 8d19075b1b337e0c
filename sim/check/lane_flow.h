// Which lanes of an op's result rest on a lane of its source. It follows from the op's definition.
#pragma once

#include "sim/check/patches.h"
#include "sim/executed_op.h"

namespace ptolab {

enum class Flow : uint8_t {
  InStep,       ///< The lane at the same place.
  Transposed,   ///< That with row and column exchanged.
  Beside,       ///< That which lies further right by the columns of the first source.
  Picked,       ///< The lane to which a mask pattern takes it, if any.
  Spaced,       ///< The reverse.
  InRuns,       ///< All that comes of the run of 32 lanes that it lies in.
  AlongRows,    ///< All of the same row.
  DownColumns,  ///< All of the same column.
  Everywhere,
  Chosen,    ///< The lane at the same place, if the mask in the first source chooses this source.
  LookedUp,  ///< Those whose index names the lane.
  Index,     ///< The source decides which memory the op touches.
  Out,       ///< The op has no tile as its result: it writes GM, gives a scalar or prints.
};

Flow flow_of(const ExecutedOp& op, int source, int destination);

Lanes source_lanes(const ExecutedOp& op, int source);
Lanes destination_lanes(const ExecutedOp& op, int destination);

/// Adds to `into` what `garbage` of that source spoils of the destination. A lane that is chosen or looked up
/// is taken to be so.
void spread(const ExecutedOp& op, int source, int destination, const Patches& garbage, Patches& into);

}  // namespace ptolab
