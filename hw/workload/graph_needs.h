// What an ONNX graph needs of any chip's time, whatever its schedule.
#pragma once

#include "compiler/driver/compilation.h"
#include "models/estimate/bound.h"
#include "sim/arguments.h"

namespace ptolab {

struct GraphNeeds {
  Needs whole;  ///< Its inputs and outputs, and the arithmetic of all kernels.
  std::vector<Needs> kernels;
};

/// For a build that has `lowered`, and its complete arguments.
GraphNeeds needs_of(const Build& build, const Chip& chip, const Arguments& arguments);

}  // namespace ptolab
