// Hand-built operands and ops for the tests of the timing models.
#pragma once

#include <string>
#include <vector>

#include "models/chip.h"
#include "models/chip/chip_file.h"
#include "models/work.h"

namespace ptolab::testing {

/// A 910B2 with round numbers, so that cycles can be worked out on paper whatever calibration gives.
inline Chip paper_chip(const std::vector<std::string>& more = {}) {
  std::vector<std::string> settings{"clock_mhz=1000",
                                    "effects.launch=false",
                                    "effects.scalar_issue=false",
                                    "effects.instruction_cache=false",
                                    "effects.start_together=false",
                                    "effects.loaded_latency=false",
                                    "effects.scattered_rows=false",
                                    "launch.mixed_us=0",
                                    "scalar.data_miss_cycles=0",
                                    "scalar.store_miss_cycles=0",
                                    "dma.l1_read_conflict_share=0",
                                    "memory.turnaround_cost=0",
                                    "memory.l2_write_bytes_per_cycle_per_core=0",
                                    "sync.flag_latency=1",
                                    "sync.signal_latency=300",
                                    "vector.add.latency=20",
                                    "vector.copy.latency=20",
                                    "vector.reduce.latency=30",
                                    "vector.min_cycles=0",
                                    "vector.read_write_cycles=0.75",
                                    "cube.overhead_cycles=0",
                                    "cube.accumulate_cycles=0",
                                    "cube.latency=50",
                                    "dma.min_cycles=20",
                                    "dma.move_overhead_cycles=0",
                                    "dma.outstanding_requests=1000",
                                    "dma.l1_conflict_share=0",
                                    "dma.gm_to_ub.bytes_per_cycle=128",
                                    "dma.gm_to_ub.latency=200",
                                    "dma.gm_to_l1.bytes_per_cycle=128",
                                    "dma.gm_to_l1.latency=200",
                                    "dma.ub_to_gm.bytes_per_cycle=64",
                                    "dma.ub_to_gm.latency=100",
                                    "dma.l0c_to_gm.bytes_per_cycle=64",
                                    "dma.l0c_to_gm.latency=100",
                                    "dma.l1_to_l0a.latency=30",
                                    "memory.hbm_gb_s=1024",
                                    "memory.hbm_latency=300",
                                    "memory.hbm_row_bytes=0",
                                    "memory.write_back_cost=1",
                                    "memory.l2_usable_share=1",
                                    "memory.l2_bytes_per_cycle_per_core=512",
                                    "memory.same_address_cycles=0"};
  settings.insert(settings.end(), more.begin(), more.end());
  return load_chip("910b2", settings);
}

inline TileRef tile(int64_t address, int rows, int cols, Space space = Space::UB,
                    Element element = Element::F32) {
  return {
      .address = address, .leading = cols, .rows = rows, .cols = cols, .space = space, .element = element};
}

/// A window of an f32 matrix with `pitch` bytes to a row.
inline GlobalRef window(int buffer, int64_t offset, int rows, int cols, int64_t pitch) {
  return {.buffer = buffer,
          .offset = offset,
          .rows = rows,
          .cols = cols,
          .col_stride = 4,
          .row_dimensions = {{{rows, pitch}}}};
}

inline Work load(int buffer, int64_t offset, int bytes, Space space = Space::UB) {
  return {.cost_class = CostClass::Move,
          .global_use = GlobalUse::Read,
          .destination = tile(0, 1, bytes / 4, space),
          .global = window(buffer, offset, 1, bytes / 4, bytes)};
}

inline Work store(int buffer, int64_t offset, int bytes, Space space = Space::UB) {
  return {.cost_class = CostClass::Move,
          .global_use = GlobalUse::Write,
          .source_count = 1,
          .sources = {tile(0, 1, bytes / 4, space)},
          .global = window(buffer, offset, 1, bytes / 4, bytes)};
}

/// An f32 add of so many repeats. The default addresses have no bank conflict.
inline Work add(int repeats, int64_t a = 0, int64_t b = 0x10100, int64_t d = 0x20000) {
  return {.cost_class = CostClass::Binary,
          .source_count = 2,
          .destination = tile(d, repeats, 64),
          .sources = {tile(a, repeats, 64), tile(b, repeats, 64)}};
}

inline Work matmul(int m, int k, int n, Element element = Element::F16) {
  return {.cost_class = CostClass::Matmul,
          .source_count = 2,
          .destination = tile(0, m, n, Space::L0C),
          .sources = {tile(0, m, k, Space::L0A, element), tile(0, k, n, Space::L0B, element)}};
}

inline Work move_to_l0a(int bytes) {
  return {.cost_class = CostClass::Move,
          .source_count = 1,
          .destination = tile(0, 1, bytes / 4, Space::L0A),
          .sources = {tile(0, 1, bytes / 4, Space::L1)}};
}

}  // namespace ptolab::testing
