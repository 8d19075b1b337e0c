// Whether the tensors of a run can be those of another record.
#pragma once

#include "hw/results/result_record.h"

namespace ptolab {

/// True only if that is certain. A profiler lists operands in its own way: in another order, flattened or
/// padded, with weights and scratch memory, or without some.
bool has_other_inputs(const ResultRecord& run, const ResultRecord& other);

/// As in "f16[8,64];f16[64]", or the types and shapes that a profiler listed.
std::string describe_inputs(const ResultRecord& record);

}  // namespace ptolab
