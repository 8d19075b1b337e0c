#include "models/estimate/loop_estimate.h"

#include <algorithm>
#include <cmath>

#include "models/chip/core_ratio.h"
#include "models/detailed/parts.h"
#include "models/estimate/launch_cost.h"

namespace ptolab {
namespace {

/// In their first items, cores that share a tile ask for it at about one time, so many hits wait for HBM too.
constexpr double kFirstMissingShare = 0.5;
/// Among schedules that one pipe bounds alike, the one that asks least of the others is the safest.
constexpr double kCrowding = 0.05;

struct Trip {
  PerPipe<double> busy{};
  PerPipe<double> latency{};  ///< The longest of any one instruction.
  double computing = 0;
  double period = 0;   ///< From one trip to the next.
  double filling = 0;  ///< What the first and the last trip add, with nothing to overlap.
};

Trip costs_of(const LoopBody* body, const Chip& chip, double missing_share) {
  if (body == nullptr) return {};
  Trip trip{body->busy, body->latency};
  // The port into L1 loses time while MTE1 reads.
  double port = 0;
  for (const auto& [transfer, pipe, count] : body->copies)
    port += pipe == Pipe::MTE2 ? count * transfer.port_cycles : 0;
  const double reading =
      trip.busy[Pipe::MTE1] / std::max({port, trip.busy[Pipe::MTE1], trip.busy[Pipe::M], 1.0});
  const double slowdown = 1 + chip.when(Effect::L1Conflicts, chip.dma.l1_conflict_share) * reading;
  for (const auto& [transfer, pipe, count] : body->copies) {
    const Service service = service_of(chip, transfer, {missing_share});
    trip.busy[pipe] += count * std::max({transfer.port_cycles * (pipe == Pipe::MTE2 ? slowdown : 1),
                                         service.cycles, service.l2_cycles, service.hbm_cycles});
    trip.latency[pipe] = std::max(trip.latency[pipe], service.latency);
  }
  return trip;
}

/// A trip takes as long as its busiest pipe, or as a slot takes to come round divided by the number of slots.
Trip paced(Trip trip, const Loop& loop) {
  double round = 0;
  for (const Pipe pipe : kPipes) {
    if ((loop.computing & bit_of(pipe)) == 0) continue;
    round += trip.busy[pipe] + loop.shared.uses * trip.latency[pipe];
    trip.computing = std::max({trip.computing, trip.busy[pipe], round / loop.shared.count});
  }
  trip.period = trip.computing;
  // A trip by itself has its first and last tiles in turn, and the rest at the pace of its slowest stream.
  double ends = 0, between = trip.computing;
  for (const Pipe pipe : kPipes) {
    if ((loop.computing & bit_of(pipe)) != 0) continue;
    const auto [count, uses] = loop.streams[pipe];
    const double own = trip.busy[pipe] + uses * trip.latency[pipe];
    const double period = std::max(trip.busy[pipe], (own + trip.computing) / count);
    trip.period = std::max(trip.period, period);
    ends += own / uses;
    between = std::max(between, period - (period - trip.computing) / uses);
  }
  trip.filling = ends + between - trip.period;
  return trip;
}

/// To and from GM, by all items together.
struct Traffic {
  /// Bytes that are loaded, and those with the stored ones. They divide, so they start from 1.
  double loaded = 1;
  double asked = 1;
  double moved = 0;  ///< With what the ends of rows waste.
  double l2_cycles = 0;
};

Traffic traffic_of(const LoopSummary& summary, const Chip& chip) {
  Traffic traffic;
  for (const Loop* loop : {&summary.items, &summary.steps}) {
    if (loop->body == nullptr) continue;
    const double trips = summary.items.trips * (loop == &summary.steps ? loop->trips : 1);
    for (const auto& [transfer, pipe, count] : loop->body->copies) {
      const double bytes = trips * count * static_cast<double>(transfer.global.bytes());
      traffic.loaded += transfer.use == GlobalUse::Read ? bytes : 0;
      traffic.asked += bytes;
      traffic.moved += trips * count * (transfer.bus_bytes + transfer.rows * chip.memory.hbm_row_bytes);
      traffic.l2_cycles += trips * count * service_of(chip, transfer, {}).l2_cycles;
    }
  }
  return traffic;
}

/// How much of so many bytes L2 cannot keep.
double evicted_share(const Chip& chip, double bytes) {
  const double kept =
      chip.when(Effect::L2, static_cast<double>(chip.memory.l2_bytes) * chip.memory.l2_usable_share);
  return std::max(0.0, 1 - kept / std::max(bytes, 1.0));
}

/// The time that HBM needs to fill a cold L2 with `read` bytes, and to take back what overflows of `written`.
double hbm_cycles(const Chip& chip, double read, double written) {
  const double cost = written_byte_cost(chip, read / std::max(read + written, 1.0));
  return hbm_cycles_of(chip, read + written * evicted_share(chip, read + written) * cost);
}

/// Two limits that are near each other take turns to bind, so the time is above either: their 6-norm.
double overlapped(double a, double b) {
  const double low = std::min(a, b), high = std::max({a, b, 1.0});
  const double cubed = low * low * low / (high * high * high);
  return high * std::cbrt(std::sqrt(1 + cubed * cubed));
}

/// One item with its steps and its follower.
struct Item {
  Trip own;
  Trip step;
  Estimate estimate;
};

Item item_of(const LoopSummary& summary, const Chip& chip, double missing_share) {
  Trip own = costs_of(summary.items.body, chip, missing_share);
  if (const Loop& follower = summary.follower; follower.body != nullptr) {
    own.busy[Pipe::V] = follower.trips * paced(costs_of(follower.body, chip, 1), follower).period;
    own.latency[Pipe::V] = chip.signal_latency + own.latency[Pipe::MTE2];
  }
  Item item{paced(own, summary.items)};
  if (summary.steps.body != nullptr)
    item.step = paced(costs_of(summary.steps.body, chip, missing_share), summary.steps);
  const auto busy = [&](Pipe pipe) {
    return item.own.busy[pipe] + summary.steps.trips * item.step.busy[pipe];
  };
  const Pipe busiest = std::ranges::max(kPipes, {}, busy);
  const double cycles = item.own.period + summary.steps.trips * item.step.period;
  item.estimate = {cycles, cycles > busy(busiest) ? LoopLimit::Slots : LoopLimit::Pipe, busiest};
  return item;
}

/// The lines of code at which the cores take turns. A loop is unrolled for its slots.
double contended_lines(const LoopSummary& summary, const Chip& chip) {
  const FetchParameters& fetch = chip.fetch;
  // Flags, a barrier and an address come with a call.
  constexpr int64_t kInstructionsBeside = 4;
  double calls = summary.once != nullptr ? static_cast<double>(summary.once->calls) : 0;
  for (const Loop* loop : {&summary.items, &summary.steps}) {
    const double slots = loop->streams[Pipe::MTE2].count;
    if (loop->body != nullptr)
      calls += static_cast<double>(loop->body->calls) * (std::isfinite(slots) ? slots : 1);
  }
  const double bytes =
      static_cast<double>(fetch.entry_bytes) +
      calls * static_cast<double>(fetch.call_bytes + kInstructionsBeside * fetch.instruction_bytes);
  return std::min(bytes, static_cast<double>(fetch.block_bytes)) / static_cast<double>(fetch.line_bytes);
}

double serial_cycles(const Trip& trip) {
  double cycles = 0;
  for (const Pipe pipe : kPipes) cycles += trip.busy[pipe] + trip.latency[pipe];
  return cycles;
}

}  // namespace

LoopBody::LoopBody(std::span<const CountedWork> items, const Chip& chip) {
  for (const auto& [work, pipe, count, is_awaited] : items) {
    if (is_idle(work) || count == 0) continue;
    ++calls;
    if (pipe != Pipe::S && work.global_use != GlobalUse::None) {
      copies.push_back({transfer_of(chip, work), pipe, count});
      continue;
    }
    const Cost cost = pipe == Pipe::S   ? Cost{uncached_scalar_cycles(chip, work)}
                      : pipe == Pipe::V ? vector_cost(chip, work)
                      : pipe == Pipe::M ? cube_cost(chip, work)
                                        : move_cost(chip, work);
    busy[pipe] += count * (cost.busy + (is_awaited ? cost.latency : 0));
    latency[pipe] = std::max(latency[pipe], is_awaited ? 0 : cost.latency);
  }
}

Estimate estimate(const LoopSummary& summary, const Chip& chip) {
  if (!summary.launch) return item_of(summary, chip, 1).estimate;
  const LoopLaunch& launch = *summary.launch;
  const bool on_cubes = launch.kind == CoreKind::Cube;
  const auto cores =
      static_cast<double>(std::min<int64_t>(launch.blocks, on_cubes ? chip.cube_cores : chip.vector_cores));
  const double items = summary.items.trips, steps = summary.steps.trips, rounds = std::ceil(items / cores);

  // Later sweeps read again: from L2 if it kept what all the cores are working on, and else from HBM.
  const Traffic traffic = traffic_of(summary, chip);
  const double needed = launch.read_bytes + launch.written_bytes;
  const double again = steps > 1 ? std::max(traffic.asked - needed, 0.0) : 0;
  const double missed =
      launch.steps_bypass_l2 ? 1 : evicted_share(chip, needed * std::min(cores / items, 1.0));
  const double fetched = launch.read_bytes + again * missed;

  const double missing_share = std::clamp(fetched / traffic.loaded, kFirstMissingShare / rounds, 1.0);
  auto [own, step, result] = item_of(summary, chip, missing_share);
  const double filling = own.filling + step.filling;
  const double working = rounds * result.cycles + filling;

  // Under contention the first tiles arrive later, and the last ones still have to be finished.
  const double last_tile = std::max(filling, own.busy[Pipe::V] + own.busy[Pipe::MTE3] + step.busy[Pipe::V]) +
                           again / traffic.asked * steps * step.period;
  const double shared = std::max(
      hbm_cycles(chip, fetched, launch.written_bytes) * traffic.moved / traffic.asked, traffic.l2_cycles);
  const double waiting = shared * rounds * cores / std::max(items, cores) + last_tile;
  if (waiting > working) result.limit = LoopLimit::Memory;

  const auto crowd = [](const Trip& trip) { return trip.computing + trip.busy[Pipe::MTE2]; };
  const double groups = on_cubes ? cores : std::ceil(cores / vector_cores_per_cube(chip));
  result.cycles =
      launch_cycles(chip, groups, launch.mode) +
      turn_cycles(chip, launch.kind, static_cast<int>(std::min(cores, groups * kVectorCoresPerBlock)),
                  contended_lines(summary, chip)) +
      serial_cycles(costs_of(summary.once, chip, 1)) + overlapped(working, waiting) +
      kCrowding * rounds * (crowd(own) + steps * crowd(step));
  return result;
}

}  // namespace ptolab
