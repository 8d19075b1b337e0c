// The cores of a launch: one number for each, and who takes part in a signal.
#pragma once

#include <fmt/core.h>

#include <string>

#include "models/chip/core_ratio.h"
#include "sim/instruction.h"

namespace ptolab {

/// The numbers that a block takes, whatever cores it has.
inline constexpr int kCoresPerBlock = 1 + kMostVectorCoresPerCube;

inline int32_t number_of(CoreId core) {
  return core.block * kCoresPerBlock + (core.kind == CoreKind::Cube ? 0 : 1 + core.subblock);
}

/// With no more numbers to a block than so many vector cores need, or a real chip's.
inline int32_t dense_number_of(CoreId core, int vector_cores) {
  return core.block * (1 + std::max(vector_cores, kVectorCoresPerBlock)) + number_of(core) % kCoresPerBlock;
}

inline CoreId core_numbered(int32_t number) {
  const int place = number % kCoresPerBlock;
  return {number / kCoresPerBlock, place == 0 ? CoreKind::Cube : CoreKind::Vector, std::max(place - 1, 0)};
}

/// The core of the other kind in the same block.
inline int32_t peer_of(int32_t number, int subblock) {
  const CoreId core = core_numbered(number);
  return number_of({core.block, other_than(core.kind), subblock});
}

inline std::string core_name(int32_t number) {
  const CoreId core = core_numbered(number);
  return core.kind == CoreKind::Cube ? fmt::format("the cube core of block {}", core.block)
                                     : fmt::format("vector core {} of block {}", core.subblock, core.block);
}

/// Whether the senders of a signal are of the other kind than its receivers.
inline bool crosses_kinds(SignalScope scope) {
  return scope == SignalScope::CubeVector || scope == SignalScope::FirstVector ||
         scope == SignalScope::SecondVector;
}

/// How many cores of one kind take part in a signal.
inline int parties(LaunchShape shape, SignalScope scope, CoreKind kind) {
  const int cubes = shape.cube ? 1 : 0;
  const int in_block = kind == CoreKind::Cube ? cubes : shape.vector_cores;
  switch (scope) {
    case SignalScope::Grid: return shape.blocks * (cubes + shape.vector_cores);
    case SignalScope::SameKind: return shape.blocks * in_block;
    case SignalScope::VectorPair:
    case SignalScope::CubeVector: return in_block;
    default: return 1;
  }
}

}  // namespace ptolab
