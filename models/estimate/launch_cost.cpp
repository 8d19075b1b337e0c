#include "models/estimate/launch_cost.h"

#include <algorithm>

#include "models/chip/core_ratio.h"
#include "support/arithmetic.h"

namespace ptolab {

LaunchCost::LaunchCost(const Chip& chip, double groups, LaunchMode mode, bool mixed) {
  const LaunchParameters& launch = chip.launch;
  before_us =
      chip.when(Effect::Launch, mode == LaunchMode::Stream
                                    ? launch.stream_us + launch.stream_per_core_us * (groups - 1)
                                    : launch.fixed_us + launch.block_us + launch.per_core_us * (groups - 1));
  if (mixed) before_us += chip.when(Effect::Launch, launch.mixed_us);
  total_us = before_us + chip.when(Effect::Launch, launch.stagger_us * (groups - 1));
}

double first_dispatch_us(const Chip& chip, int cores, int64_t tensors) {
  const AicpuParameters& costs = chip.aicpu;
  const double each_us = costs.payload_us + costs.first_payload_us +
                         costs.argument_us * static_cast<double>(tensors) + costs.register_write_us +
                         costs.first_write_us;
  return costs.loop_us + costs.pop_us + cores * each_us + costs.write_barrier_us + costs.publish_us +
         costs.to_core_us + costs.pickup_us + costs.first_task_us;
}

double cycles_to_unpack(const Chip& chip, int64_t arguments, int64_t tensors) {
  const int64_t lines = ceil_div(arguments * size_of(Element::I64), chip.scalar.cache_line_bytes);
  const double at_once = chip.effects[Effect::MissOverlap] ? chip.scalar.outstanding_misses : 1;
  // The descriptors' addresses are in the list, so those misses follow its own.
  const auto rounds = [&](int64_t misses) {
    return misses == 0 ? 0 : std::max(1.0, static_cast<double>(misses) / at_once);
  };
  return static_cast<double>(lines + tensors) * chip.scalar.access_cycles +
         (rounds(lines) + rounds(tensors)) * chip.when(Effect::DmaLatency, chip.scalar.miss_cycles);
}

double launch_cycles(const Chip& chip, double clusters, LaunchMode mode) {
  return chip.clock_mhz * LaunchCost(chip, clusters, mode, false).total_us;
}

double handover_cycles(const Chip& chip, int64_t cube_cores, int64_t vector_cores) {
  const AicpuParameters& costs = chip.aicpu;
  const int64_t clusters_of_a_thread = ceil_div(chip.cube_cores, costs.scheduler_threads);
  // A scheduler sees its cores end one after another.
  const double seeing_us = costs.to_aicpu_us + costs.loop_us + costs.complete_phase_us +
                           costs.complete_task_us + costs.resolve_us + costs.ready_us +
                           static_cast<double>(std::min(cube_cores, clusters_of_a_thread)) *
                               (costs.register_read_us + costs.poll_us + costs.complete_us);
  const int64_t batch = std::min(vector_cores, clusters_of_a_thread * vector_cores_per_cube(chip));
  constexpr int64_t kLeastTensors = 2;
  return chip.clock_mhz * (seeing_us + first_dispatch_us(chip, static_cast<int>(batch), kLeastTensors));
}

double microseconds_of(const Chip& chip, double cycles) { return cycles / chip.clock_mhz; }

}  // namespace ptolab
