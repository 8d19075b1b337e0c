#include "models/estimate/launch_cost.h"

#include "support/arithmetic.h"

namespace ptolab {

LaunchCost::LaunchCost(const Chip& chip, double groups) {
  const LaunchParameters& launch = chip.launch;
  before_us =
      chip.when(Effect::Launch, launch.fixed_us + launch.block_us + launch.per_core_us * (groups - 1));
  total_us = before_us + chip.when(Effect::Launch, launch.stagger_us * (groups - 1));
}

double first_dispatch_us(const Chip& chip, int cores) {
  const AicpuParameters& costs = chip.aicpu;
  return costs.loop_us + costs.pop_us + cores * costs.payload_us + costs.write_barrier_us + costs.publish_us +
         costs.to_core_us + costs.pickup_us + costs.first_task_us;
}

double cycles_to_unpack(const Chip& chip, int64_t arguments, int64_t tensors) {
  const int64_t misses = ceil_div(arguments * size_of(Element::I64), chip.scalar.cache_line_bytes) + tensors;
  return static_cast<double>(misses) *
         (chip.scalar.access_cycles + chip.when(Effect::DmaLatency, chip.scalar.miss_cycles));
}

}  // namespace ptolab
