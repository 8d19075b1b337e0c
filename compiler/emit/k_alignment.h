// On A2/A3 a transposing copy pads the rows of an f32 left tile to 16 elements, and any other copy to 8. The
// library's multiply learns which from a flag in the C++ variable, not from the bytes.
#pragma once

#include "compiler/analysis/op_timeline.h"

namespace ptolab {

/// What the left tile's flag must be set to ahead of a copy or a multiply. Empty if no copy transposes.
/// Throws InputError for a multiply of which that cannot be known.
std::map<const Op*, bool> plan_k_alignment(const Timeline& timeline, const Function& function, Arch arch);

}  // namespace ptolab
