// The memory accesses of an executed instruction, and when hardware orders two of them by itself.
#pragma once

#include "models/chip.h"
#include "sim/check/shadow.h"
#include "sim/check/vector_stream.h"

namespace ptolab {

/// The shadows of one core's on-chip memories.
struct CoreShadow {
  PerSpace<Shadow> spaces;
  VectorStream vector_ops;

  CoreShadow() {
    for (Shadow& shadow : spaces) shadow.use_one_row();
  }
};

enum class TileRole : uint8_t { Source, Destination, Scratch };

/// Calls `visit(role, space, region, touch)` for each on-chip access of `op`, reads first.
template <class Visit>
void for_each_tile_access(const ExecutedOp& op, const Chip& chip, Moment moment, Visit&& visit) {
  const Work& work = op.work;
  Touch touch{.moment = moment,
              .marker = work.cost_class == CostClass::None && work.source_count == 0,
              .site = op.site};
  if (work.cost_class == CostClass::Matmul)
    touch.large_multiply =
        (work.destination.rows + 15) / 16 * ((work.destination.cols + 15) / 16) >= chip.matmul_in_order_boxes;
  const auto tile = [&](TileRole role, const TileRef& ref) {
    if (!ref.empty()) visit(role, ref.space, ref.region(), touch);
  };
  for (int i = 0; i < work.source_count; ++i) tile(TileRole::Source, work.sources[i]);
  for (const TileRef& source : op.further_sources) tile(TileRole::Source, source);
  for (uint32_t left = op.traits->updated; left != 0; left &= left - 1)
    tile(TileRole::Source, op.destination(std::countr_zero(left)));
  touch.use = Use::Write;
  tile(TileRole::Destination, work.destination);
  for (const TileRef& destination : op.further_destinations) tile(TileRole::Destination, destination);
  tile(TileRole::Scratch, work.scratch);
  if (op.traits->library_scratch && !work.destination.empty() && chip.library_scratch_bytes > 0) {
    touch.library_scratch = true;
    visit(TileRole::Scratch, Space::UB,
          Region{chip.capacity[Space::UB] - chip.library_scratch_bytes, chip.library_scratch_bytes}, touch);
  }
}

inline Touch global_touch(const ExecutedOp& op, Moment moment) {
  const GlobalUse use = op.work.global_use;
  return {.moment = moment,
          .use = use == GlobalUse::Read    ? Use::Read
                 : use == GlobalUse::Write ? Use::Write
                                           : Use::AtomicAdd,
          .site = op.site,
          .taint = op.global_taint};
}

/// Whether `later` needs no flag or barrier to follow `earlier`.
inline bool ordered_by_hardware(const Touch& earlier, const Touch& later, const Chip& chip) {
  const Pipe pipe = later.moment.pipe;
  if (earlier.moment.core != later.moment.core || earlier.moment.pipe != pipe) return false;
  return earlier.moment.time == later.moment.time || pipe == Pipe::S ||
         (pipe == Pipe::V && chip.vector_in_order) || (earlier.large_multiply && later.large_multiply) ||
         earlier.marker || later.marker || (earlier.library_scratch && later.library_scratch);
}

}  // namespace ptolab
