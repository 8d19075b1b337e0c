// The instruction sequences that reduce each row or column of a tile to one element.
#pragma once

#include "models/detailed/vector_sequence.h"

namespace ptolab {

/// `op` combines two parts of a row, into `partial`.
void add_row_reduction(VectorSequence& sequence, const Chip& chip, const Work& work, VectorOp op,
                       const Rows& partial);
void add_column_reduction(VectorSequence& sequence, const Work& work, VectorOp op);

}  // namespace ptolab
