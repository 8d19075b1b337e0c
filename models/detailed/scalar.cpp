#include <utility>
#include <vector>

#include "models/detailed/parts.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

double cached_cycles(const Chip& chip, const Work& work) {
  const int64_t elements = int64_t{work.destination.rows} * work.destination.cols;
  if (work.cost_class == CostClass::ScalarAccess) return chip.scalar.access_cycles;
  // Anything else on S is a loop that stores one element a turn.
  return static_cast<double>(elements) * (chip.scalar.access_cycles + chip.scalar.operation_cycles);
}

/// Each core has a direct-mapped data cache.
class CachedScalar final : public ScalarModel {
 public:
  explicit CachedScalar(const Chip& chip) : chip_(chip) {}

  double cycles(const Work& work, int core) override {
    if (work.global_use == GlobalUse::None) return cached_cycles(chip_, work);
    const ScalarParameters& scalar = chip_.scalar;
    if (std::ssize(caches_) <= core) caches_.resize(core + 1);
    auto& [tags, misses] = caches_[core];
    const bool smaller = work.scalar_core == CoreKind::Cube && scalar.cube_cache_bytes > 0;
    tags.resize(ceil_div(smaller ? scalar.cube_cache_bytes : scalar.cache_bytes, scalar.cache_line_bytes));
    const uint64_t line = mix_bits(work.global.buffer) + work.global.offset / scalar.cache_line_bytes;
    const bool hit =
        std::exchange(tags[line % tags.size()], line) == line && chip_.effects[Effect::ScalarCache];
    if (!work.overlaps || !chip_.effects[Effect::MissOverlap] || misses >= scalar.outstanding_misses)
      misses = 0;
    // Of misses that are under way together, the first stands for all.
    const bool waits = !hit && (work.global_use != GlobalUse::Read || misses++ == 0);
    return waits ? uncached_scalar_cycles(chip_, work) : cached_cycles(chip_, work);
  }

 private:
  struct Cache {
    std::vector<uint64_t> tags;
    int misses = 0;  ///< Under way.
  };

  const Chip& chip_;
  std::vector<Cache> caches_;
};

}  // namespace

double uncached_scalar_cycles(const Chip& chip, const Work& work) {
  const ScalarParameters& scalar = chip.scalar;
  const double miss = work.global_use == GlobalUse::None   ? 0
                      : work.global_use == GlobalUse::Read ? scalar.miss_cycles + scalar.data_miss_cycles
                                                           : scalar.store_miss_cycles;
  return cached_cycles(chip, work) + chip.when(Effect::DmaLatency, miss);
}

std::unique_ptr<ScalarModel> make_scalar_model(const Chip& chip) {
  return std::make_unique<CachedScalar>(chip);
}

}  // namespace ptolab
