#include <bit>

#include "models/detailed/parts.h"

namespace ptolab {
namespace {

/// Rounded up. `unit` is a power of two, since three divisions would be most of a multiply's host time.
int64_t units(int64_t value, int64_t unit) {
  return (value + unit - 1) >> std::countr_zero(static_cast<uint64_t>(unit));
}

}  // namespace

Cost cube_cost(const Chip& chip, const Work& work) {
  const CubeParameters& cube = chip.cube;
  const TileRef& left = work.sources[0];
  // An MX product has the left tile's scales in between.
  const TileRef& right = work.sources[work.sources[1].space >= Space::Scaling ? 2 : 1];
  if (left.empty() || right.empty()) return {};
  const int64_t steps = units(left.rows, cube.box_side) * units(right.cols, cube.box_side) *
                        units(int64_t{left.cols} * size_of(left.element), cube.box_depth_bytes);
  const double peak = static_cast<double>(steps) * (left.element == Element::F32 ? cube.f32_cycles : 1);
  return {.busy = peak + cube.overhead_cycles + (work.source_count > 2 ? cube.accumulate_cycles : 0),
          .latency = chip.when(Effect::ComputeLatency, cube.latency),
          .peak = peak};
}

}  // namespace ptolab
