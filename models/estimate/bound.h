// The least time that a chip allows for a problem, whatever the kernel.
#pragma once

#include "models/chip.h"
#include "models/conditions.h"

namespace ptolab {

/// What every kernel for a problem has to do. Each byte counts once.
struct Needs {
  double read_bytes = 0;
  double shared_bytes = 0;  ///< Those of them that another kernel of the same graph may have left in L2.
  double written_bytes = 0;
  double cube_cycles = 0;  ///< At peak rate, if one core did it all.
  double vector_cycles = 0;
};

/// The units work side by side, so the bound is the longest of these. It has no launch cost.
struct Bound {
  double cube_us = 0, vector_us = 0, hbm_us = 0, l2_us = 0;

  double us() const;
  /// What takes that long, in words.
  std::string_view limit() const;
};

Bound bound_of(const Needs& needs, const Chip& chip, L2State l2);

double peak_cube_cycles(const Chip& chip, Element element, double multiply_adds);
/// In the type that is quickest for it.
double peak_vector_cycles(const Chip& chip, VectorOp op, double elements);

}  // namespace ptolab
