// What L2 holds, and which transfers meet at one address.
#include <algorithm>
#include <array>

#include "models/detailed/extent_cache.h"
#include "models/detailed/parts.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

class CachedMemory final : public MemoryModel {
 public:
  explicit CachedMemory(const Chip& chip)
      : chip_(chip), cache_(static_cast<double>(chip.memory.l2_bytes) * chip.memory.l2_usable_share) {}

  Service serve(const Transfer& transfer, int core, double now) override {
    Service service;
    double written_back = transfer.use == GlobalUse::Read ? 0 : transfer.bus_bytes;
    if (!uses_l2(chip_, transfer)) {
      service = service_of(chip_, transfer, {.missing_share = 1, .read_share = read_share_});
    } else {
      const double arrival = now + std::max(cycles_if_missing(chip_, transfer), transfer.port_cycles);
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
                            missing_share * std::max(0.0, touched - transfer.bus_bytes), read_share_});
      // Whole lines also cover what a row is rounded up by.
      const auto payload = static_cast<double>(transfer.global.bytes());
      service.hbm_bytes += missing_share * std::max(0.0, std::min(touched, transfer.bus_bytes) - payload);
      written_back = access.written_back_bytes;
      // Bytes that another transfer is still fetching are a hit, but no sooner here than there.
      if (transfer.use == GlobalUse::Read) service.cycles = std::max(service.cycles, access.arrival - now);
    }
    note_traffic(service.hbm_bytes, written_back);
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

  void fill_with_other_data() override { cache_.fill(chip_.memory.dirty_share); }

  WrittenLines written_lines() const override {
    const double bytes = cache_.written_bytes();
    return {bytes, hbm_cycles_of(chip_, bytes * written_byte_cost(chip_, 0))};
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

  /// HBM reorders what all cores can have in flight, so the mix of about so many bytes is what counts.
  void note_traffic(double bytes, double written) {
    if (bytes <= 0) return;
    const double window =
        chip_.dma.outstanding_requests * static_cast<double>(chip_.dma.request_bytes) * chip_.vector_cores;
    read_share_ += (std::max(0.0, 1 - written / bytes) - read_share_) * bytes / (bytes + window);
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
  double read_share_ = 0;
  std::array<Claim, 1024> claims_;
};

}  // namespace

std::unique_ptr<MemoryModel> make_memory_model(const Chip& chip) {
  return std::make_unique<CachedMemory>(chip);
}

}  // namespace ptolab
