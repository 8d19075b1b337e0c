// The instruction sequences that sort and merge pairs of a value and its index.
#pragma once

#include "models/detailed/vector_sequence.h"

namespace ptolab {

void add_sort(VectorSequence& sequence, const Work& work, const Rows& scratch);
void add_merge(VectorSequence& sequence, const Work& work, const Rows& scratch);

}  // namespace ptolab
