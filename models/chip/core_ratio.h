// How a chip's vector cores are grouped with its cube cores.
#pragma once

#include <algorithm>

#include "models/chip.h"

namespace ptolab {

inline constexpr int kMostVectorCoresPerCube = 16;

/// A cube core and so many vector cores make a group. Every real chip has kVectorCoresPerBlock.
inline int vector_cores_per_cube(const Chip& chip) {
  return std::max(chip.vector_cores / chip.cube_cores, 1);
}

}  // namespace ptolab
