#include <algorithm>
#include <array>

#include "models/detailed/extent_cache.h"
#include "models/detailed/parts.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

bool uses_l2(const Chip& chip, const Transfer& transfer) {
  return chip.effects[Effect::L2] && !transfer.l2_bypass;
}

class CachedMemory final : public MemoryModel {
 public:
  explicit CachedMemory(const Chip& chip)
      : chip_(chip), cache_(static_cast<double>(chip.memory.l2_bytes) * chip.memory.l2_usable_share) {}

  Service serve(const Transfer& transfer, int core, double now) override {
    Service service = service_of(chip_, transfer, {.missing_share = 1});
    if (uses_l2(chip_, transfer)) {
      const double arrival = now + std::max(service.cycles, transfer.port_cycles);
      const bool writes = transfer.use != GlobalUse::Read;
      ExtentCache::Access access;
      double touched = 0;
      transfer.global.for_each_region([&](const Region& wanted) {
        const Region region = writes || !chip_.effects[Effect::Alignment] ? wanted : in_whole_lines(wanted);
        touched += static_cast<double>(region.bytes());
        cache_.touch(transfer.global.buffer, region, writes, arrival, access);
      });
      const double missing_share = std::min(1.0, access.missing_bytes / touched);
      service = service_of(chip_, transfer,
                           {missing_share, access.written_back_bytes,
                            missing_share * std::max(0.0, touched - transfer.bus_bytes)});
      // Bytes that another transfer is still fetching are a hit, but no sooner here than there.
      if (transfer.use == GlobalUse::Read) service.cycles = std::max(service.cycles, access.arrival - now);
    }
    if (chip_.effects[Effect::SameAddress]) {
      const double wait = wait_for_address(transfer, core, now);
      if (wait > 0) service.cycles = wait + std::max(service.cycles, transfer.port_cycles);
    }
    return service;
  }

  void next_launch() override {
    cache_.settle();
    claims_.fill({});
  }

 private:
  /// Transfers that begin in one request span walk the same addresses, and are served one after another.
  struct Claim {
    uint64_t span = 0;
    int core = -1;
    double until = 0;
  };

  /// Rows that each lie inside one line of L2 grow to that line.
  Region in_whole_lines(const Region& region) const {
    const int64_t line = chip_.memory.l2_line_bytes;
    if ((region.pitch & (line - 1)) != 0 || (region.begin & (line - 1)) + region.run > line) return region;
    return Region::strided(region.begin & -line, line, region.pitch, region.count);
  }

  double wait_for_address(const Transfer& transfer, int core, double now) {
    const MemoryParameters& memory = chip_.memory;
    const double per_request = !transfer.l2_bypass                    ? memory.same_address_cycles
                               : transfer.core_kind == CoreKind::Cube ? memory.bypass_same_address_cube
                                                                      : memory.bypass_same_address_vector;
    const uint64_t span =
        mix_bits(mix_bits(transfer.global.buffer) + (transfer.global.offset & -chip_.dma.request_bytes));
    Claim& claim = claims_[span % claims_.size()];
    const double turn = claim.span == span && claim.core != core ? std::max(now, claim.until) : now;
    claim = {span, core, turn + transfer.requests * per_request};
    return turn - now;
  }

  const Chip& chip_;
  ExtentCache cache_;
  std::array<Claim, 1024> claims_;
};

}  // namespace

Service service_of(const Chip& chip, const Transfer& transfer, CacheOutcome outcome) {
  const MemoryParameters& memory = chip.memory;
  const auto bytes = static_cast<double>(transfer.global.bytes());
  const bool cached = uses_l2(chip, transfer);
  // A store that goes to L2 takes lines without fetching them.
  const double fetched = transfer.use == GlobalUse::Write ? 0 : outcome.missing_share;
  const double written_through = transfer.use != GlobalUse::Read && !cached ? 1 : 0;
  const double written_back = chip.when(Effect::WriteBack, outcome.written_back_bytes);
  const double hbm_time_per_pass = transfer.bus_bytes + transfer.rows * memory.hbm_row_bytes;
  const double hbm_time = fetched * hbm_time_per_pass + outcome.overfetched_bytes +
                          (written_through * hbm_time_per_pass + written_back) * memory.write_back_cost;

  Service service;
  service.latency = transfer.latency +
                    std::max(fetched, written_through) * chip.when(Effect::DmaLatency, memory.hbm_latency);
  // Little's law: only so many requests are in flight, each for one latency.
  service.cycles =
      chip.when(Effect::RequestLimit, transfer.requests * service.latency / chip.dma.outstanding_requests);
  service.l2_cycles = transfer.bus_bytes / (memory.l2_bytes_per_cycle_per_core * chip.cube_cores);
  service.hbm_cycles = hbm_time * chip.clock_mhz / (memory.hbm_gb_s * 1e3);
  service.hit_bytes = cached ? bytes * (1 - outcome.missing_share) : 0;
  service.hbm_bytes = bytes * (fetched + written_through) + written_back + outcome.overfetched_bytes;
  return service;
}

std::unique_ptr<MemoryModel> make_memory_model(const Chip& chip) {
  return std::make_unique<CachedMemory>(chip);
}

}  // namespace ptolab
