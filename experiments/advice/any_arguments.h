// Whether a change that has passed its runs is right for all arguments, which no run can show.
#pragma once

#include "experiments/advice/bench.h"

namespace ptolab::advice {

/// False where it cannot be proved. The compiler's options need no proof, since its passes keep every
/// dependence for any arguments.
bool holds_for_any_arguments(const Variant& variant, const Bench& bench);

}  // namespace ptolab::advice
