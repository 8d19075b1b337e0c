#pragma once

#include "compiler/cpp/lifting.h"

namespace ptolab::lifter {

/// Compiles the request's files, chooses their kernels and lifts them. A refusal is part of the answer.
LiftAnswer answer(const LiftRequest& request);

}  // namespace ptolab::lifter
