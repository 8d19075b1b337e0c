#include <algorithm>

#include "models/detailed/parts.h"
#include "models/detailed/spans.h"

namespace ptolab {
namespace {

Route route_on_chip(Space from, Space to) {
  if (from == Space::L0C) return to == Space::UB ? Route::L0cToUb : Route::L0cToL1;
  switch (to) {
    case Space::LeftScale:
    case Space::L0A: return Route::L1ToL0a;
    case Space::RightScale:
    case Space::L0B: return Route::L1ToL0b;
    case Space::Bias:
    case Space::Scaling: return Route::L1ToTable;
    default: return Route::UbToL1;
  }
}

Route route_of_transfer(const Work& work) {
  if (work.global_use != GlobalUse::Read)
    return work.sources[0].space == Space::L0C ? Route::L0cToGm : Route::UbToGm;
  if (work.destination.space == Space::UB) return Route::GmToUb;
  // A boxed tile is converted in flight unless GM holds it in boxes too, which takes more dimensions.
  const bool converts = work.destination.layout.boxed() && work.global.row_rank == 1;
  return converts ? Route::NdToNz : Route::GmToL1;
}

}  // namespace

Cost move_cost(const Chip& chip, const Work& work) {
  const TileRef& target = work.destination;
  const Route route =
      work.source_count == 0 ? Route::GmToL1 : route_on_chip(work.sources[0].space, target.space);
  const auto [bytes_per_cycle, latency] = chip.dma.routes[route];
  return {
      .busy = chip.dma.move_overhead_cycles + static_cast<double>(target.region().bytes()) / bytes_per_cycle,
      .latency = chip.when(Effect::DmaLatency, latency)};
}

Transfer transfer_of(const Chip& chip, const Work& work) {
  const DmaParameters& dma = chip.dma;
  const TileRef& tile = work.global_use == GlobalUse::Read ? work.destination : work.sources[0];
  const Route route = route_of_transfer(work);
  const auto [bytes_per_cycle, latency] = dma.routes[route];
  Transfer transfer{.global = work.global,
                    .use = work.global_use,
                    .core_kind = owner_of(tile.space),
                    .l2_bypass = work.l2_bypass,
                    .latency = chip.when(Effect::DmaLatency, latency)};
  work.global.for_each_region([&](const Region& region) {
    const auto rows = static_cast<double>(region.count);
    transfer.rows += rows;
    if (!chip.effects[Effect::Alignment]) {
      transfer.requests += rows * spans_per_row({.run = region.run}, dma.request_bytes);
      transfer.bus_bytes += static_cast<double>(region.bytes());
      return;
    }
    const bool aligned = ((region.begin | region.pitch) & (dma.sector_bytes - 1)) == 0;
    // A row shorter than a sector is one request of a sector wherever it starts.
    const int64_t unit = aligned || region.run < dma.sector_bytes ? dma.sector_bytes : dma.misaligned_bytes;
    transfer.requests += rows * spans_per_row(region, dma.request_bytes);
    transfer.bus_bytes += rows * spans_per_row(region, unit) * static_cast<double>(unit);
  });
  transfer.port_cycles = std::max(dma.min_cycles, static_cast<double>(work.global.bytes()) / bytes_per_cycle);
  if (route == Route::GmToUb)
    transfer.port_cycles += chip.when(Effect::ScatteredRows, (transfer.rows - 1) * dma.ub_row_cycles);
  return transfer;
}

}  // namespace ptolab
