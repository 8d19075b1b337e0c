// What a transfer needs from L2 and HBM, given what it found in L2.
#include <algorithm>

#include "models/detailed/parts.h"

namespace ptolab {
namespace {

double l2_cycles_of(const Chip& chip, double bytes) {
  return bytes / (chip.memory.l2_bytes_per_cycle_per_core * chip.cube_cores);
}

/// How long a request waits behind those of other transfers. Hits and stores share their way with misses.
double queueing_cycles(const Chip& chip, const Transfer& transfer, double missed) {
  const MemoryParameters& memory = chip.memory;
  const BytesInFlight& others = transfer.in_flight;
  // A miss waits in L2, but a load that bypasses it holds up its core's way there.
  const double behind_own =
      transfer.use != GlobalUse::Read && others.own_bypassing > 0 ? memory.store_queue_share : 0;
  const double share = missed * memory.hbm_queue_share + (1 - missed) * memory.hit_queue_share + behind_own;
  return share * hbm_cycles_of(chip, others.from_hbm) +
         memory.l2_queue_share * l2_cycles_of(chip, others.at_l2);
}

/// A load ends with the slowest of its rows. Of n delays that are evenly spread, the longest lies
/// (n - 1) / (n + 1) of the way from their mean to their limit.
double slowest_row_share(const Chip& chip, const Transfer& transfer) {
  if (transfer.use != GlobalUse::Read || transfer.rows <= 1) return 0;
  return chip.when(Effect::ScatteredRows, (transfer.rows - 1) / (transfer.rows + 1));
}

/// Everything but the shares of bandwidth.
Service latencies_of(const Chip& chip, const Transfer& transfer, double missed) {
  const MemoryParameters& memory = chip.memory;
  Service service;
  double per_request = transfer.latency;
  double last_row = 0;
  if (chip.effects[Effect::DmaLatency]) {
    const double slowest = slowest_row_share(chip, transfer);
    const double queueing = chip.when(Effect::LoadedLatency, queueing_cycles(chip, transfer, missed));
    const double last_queueing =
        chip.when(Effect::LoadedLatency,
                  slowest * memory.scattered_queue_share * hbm_cycles_of(chip, transfer.in_flight.from_hbm));
    const double into_ub = transfer.core_kind == CoreKind::Vector ? chip.dma.scattered_latency : 0;
    service.scattered_latency = slowest * (into_ub + missed * memory.hbm_scattered_latency);
    service.queued_latency = queueing + last_queueing;
    per_request += missed * memory.hbm_latency + queueing;
    last_row = service.scattered_latency + last_queueing;
  }
  service.latency = per_request + last_row;
  // Little's law: only so many requests are in flight, each for one latency.
  service.cycles =
      chip.when(Effect::RequestLimit, transfer.requests * per_request / chip.dma.outstanding_requests);
  service.bytes_in_flight =
      transfer.bus_bytes * std::min(1.0, per_request / std::max({service.cycles, transfer.port_cycles, 1.0}));
  return service;
}

}  // namespace

bool uses_l2(const Chip& chip, const Transfer& transfer) {
  return chip.effects[Effect::L2] && !transfer.l2_bypass;
}

double hbm_cycles_of(const Chip& chip, double bytes) {
  return bytes * chip.clock_mhz / hbm_bytes_per_us(chip);
}

double written_byte_cost(const Chip& chip, double read_share) {
  return chip.memory.write_back_cost + chip.memory.turnaround_cost * read_share;
}

double cycles_if_missing(const Chip& chip, const Transfer& transfer) {
  return latencies_of(chip, transfer, transfer.use == GlobalUse::Write ? 0 : 1).cycles;
}

Service service_of(const Chip& chip, const Transfer& transfer, CacheOutcome outcome) {
  const MemoryParameters& memory = chip.memory;
  const auto bytes = static_cast<double>(transfer.global.bytes());
  const bool cached = uses_l2(chip, transfer);
  const bool stores = transfer.use != GlobalUse::Read;
  // A store that goes to L2 takes lines without fetching them.
  const double fetched = transfer.use == GlobalUse::Write ? 0 : outcome.missing_share;
  const double written_through = stores && !cached ? 1 : 0;
  const double missed = std::max(fetched, written_through);
  const double written_back = chip.when(Effect::WriteBack, outcome.written_back_bytes);
  const double write_cost = written_byte_cost(chip, outcome.read_share);
  const double hbm_time_per_pass =
      transfer.bus_bytes + transfer.rows * chip.when(Effect::HbmPattern, memory.hbm_row_bytes);
  const double hbm_time = fetched * hbm_time_per_pass + outcome.overfetched_bytes +
                          (written_through * hbm_time_per_pass + written_back) * write_cost;

  Service service = latencies_of(chip, transfer, missed);
  service.l2_cycles = l2_cycles_of(chip, transfer.bus_bytes);
  if (stores && memory.l2_write_bytes_per_cycle_per_core > 0)
    service.l2_write_cycles =
        transfer.bus_bytes / (memory.l2_write_bytes_per_cycle_per_core * chip.cube_cores);
  service.hbm_cycles = hbm_cycles_of(chip, hbm_time);
  service.write_back_cycles = hbm_cycles_of(chip, written_back * write_cost);
  service.pattern_cycles = hbm_cycles_of(chip, std::max(0.0, missed * (hbm_time_per_pass - bytes)));
  service.hit_bytes = cached ? bytes * (1 - outcome.missing_share) : 0;
  service.hbm_bytes = bytes * (fetched + written_through) + written_back + outcome.overfetched_bytes;
  return service;
}

}  // namespace ptolab
