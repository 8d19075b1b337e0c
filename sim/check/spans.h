#pragma once

#include "models/operand.h"

namespace ptolab {

/// Whether the spans from the first to the last byte of two regions overlap.
inline bool spans_meet(const Region& a, const Region& b) { return a.begin < b.end() && b.begin < a.end(); }

}  // namespace ptolab
