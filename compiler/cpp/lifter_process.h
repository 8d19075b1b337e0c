#pragma once

#include "compiler/cpp/lifting.h"

namespace ptolab {

/// From the cache, or else from the lifter. Throws InputError if that exceeds a limit or dies, and
/// MissingError if it cannot be started.
LiftAnswer ask_lifter(const LiftRequest& request, double most_seconds);

}  // namespace ptolab
