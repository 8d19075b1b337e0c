// What must be the same for a stored result to be taken in place of a run.
#pragma once

#include "hw/device/device.h"

namespace ptolab {

/// Of the timing model, which includes this very build of ptolab, since the compiler and simulator are in it.
std::string model_fingerprint(const std::string& model);

/// Of the arguments, limits and timing options, and the model.
std::string fingerprint_of(const RunRequest& request);

}  // namespace ptolab
