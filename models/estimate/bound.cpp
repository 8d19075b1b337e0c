#include "models/estimate/bound.h"

#include <algorithm>

#include "models/detailed/parts.h"
#include "models/estimate/launch_cost.h"

namespace ptolab {
namespace {

/// In read bytes.
double least_hbm_bytes(const Needs& needs, const Chip& chip, L2State l2) {
  const MemoryParameters& memory = chip.memory;
  const double room = chip.when(Effect::L2, static_cast<double>(memory.l2_bytes));
  const double unseen = l2 == L2State::Warm ? 0 : needs.read_bytes - needs.shared_bytes;
  const double read = std::max(unseen, needs.read_bytes - room);

  // A store that stays in a dirty L2 pushes other written lines out.
  const double kept = std::min(needs.written_bytes, room);
  double written = needs.written_bytes - kept + (l2 == L2State::Dirty ? memory.dirty_share * kept : 0);
  if (chip.effects[Effect::L2]) written = chip.when(Effect::WriteBack, written);
  // What a written byte costs beyond a read one depends on the kernel's order of accesses.
  return read + written * std::min(1.0, memory.write_back_cost);
}

double least_l2_cycles(const Needs& needs, const Chip& chip) {
  const double rate = chip.memory.l2_bytes_per_cycle_per_core * chip.cube_cores;
  const double write_rate = chip.memory.l2_write_bytes_per_cycle_per_core * chip.cube_cores;
  return std::max((needs.read_bytes + needs.written_bytes) / rate,
                  write_rate > 0 ? needs.written_bytes / write_rate : 0);
}

}  // namespace

double Bound::us() const { return std::max({cube_us, vector_us, hbm_us, l2_us}); }

std::string_view Bound::limit() const {
  const double most = us();
  return most == hbm_us    ? "HBM's bandwidth"
         : most == l2_us   ? "L2's bandwidth"
         : most == cube_us ? "the cube cores' peak rate"
                           : "the vector cores' peak rate";
}

Bound bound_of(const Needs& needs, const Chip& chip, L2State l2) {
  return {
      .cube_us = microseconds_of(chip, needs.cube_cycles / chip.cube_cores),
      .vector_us = microseconds_of(chip, needs.vector_cycles / chip.vector_cores),
      .hbm_us = chip.when(Effect::SharedBandwidth, least_hbm_bytes(needs, chip, l2) / hbm_bytes_per_us(chip)),
      .l2_us = chip.when(Effect::SharedBandwidth, microseconds_of(chip, least_l2_cycles(needs, chip)))};
}

double peak_cube_cycles(const Chip& chip, Element element, double multiply_adds) {
  const CubeParameters& cube = chip.cube;
  const auto step_bytes = static_cast<double>(cube.box_side * cube.box_side * cube.box_depth_bytes);
  return multiply_adds * size_of(element) / step_bytes * (element == Element::F32 ? cube.f32_cycles : 1);
}

double peak_vector_cycles(const Chip& chip, VectorOp op, double elements) {
  const VectorParameters::Rate& rate = chip.vector.ops[op];
  const auto repeat_bytes = static_cast<double>(chip.vector.block_bytes * chip.vector.repeat_blocks);
  return elements * std::min(4 * rate.cycles_32bit, 2 * rate.cycles_16bit) / repeat_bytes /
         std::max(chip.vector.compute_ports, 1);
}

}  // namespace ptolab
