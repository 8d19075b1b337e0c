// The scalar unit's own instructions: what they cost, and the cache that they come from.
#include <algorithm>
#include <vector>

#include "models/detailed/parts.h"

namespace ptolab {
namespace {

class CachedIssue final : public IssueModel {
 public:
  explicit CachedIssue(const Chip& chip)
      : chip_(chip),
        issue_cycles_(chip.when(Effect::ScalarIssue, chip.scalar.issue_cycles)),
        operation_cycles_(chip.when(Effect::ScalarIssue, chip.scalar.operation_cycles)),
        float_cycles_(chip.when(Effect::ScalarIssue, chip.scalar.float_cycles)),
        block_mask_(~static_cast<uint32_t>(chip.fetch.block_bytes - 1)) {
    if (chip.effects[Effect::ScalarIssue] && chip.effects[Effect::LibraryCode])
      call_cycles_ = {{0, chip.scalar.vector_call_cycles, chip.scalar.transfer_call_cycles,
                       chip.scalar.cube_call_cycles, chip.scalar.signal_call_cycles}};
  }

  IssueCost issue(const IssuedCode& code, int core, double) override {
    const double library = call_cycles_[code.call];
    IssueCost cost{issue_cycles_ + code.scalar_operations * operation_cycles_ +
                       code.float_operations * float_cycles_ + library,
                   library};
    const uint32_t end = code.offset + code.bytes;
    if (core >= std::ssize(caches_)) caches_.resize(core + 1);
    Cache& cache = caches_[core];
    if (end > cache.reached || cache.blocks.empty() ||
        cache.blocks.back() != Block{code.program, end & block_mask_})
      fetch(code, cache, cost);
    return cost;
  }

  void next_launch() override { caches_.clear(); }

 private:
  struct Block {
    uint32_t program = 0;
    uint32_t offset = 0;
    bool operator==(const Block&) const = default;
  };
  struct Cache {
    std::vector<Block> blocks;  ///< The least recently used first.
    uint32_t reached = 0;       ///< How far into its program the core has been.
    int64_t bytes_in_step = 0;  ///< How much more of it the core fetches together with the others.
  };

  [[gnu::noinline]] void fetch(const IssuedCode& code, Cache& cache, IssueCost& cost) const {
    const FetchParameters& fetch = chip_.fetch;
    auto& [blocks, reached, bytes_in_step] = cache;
    const uint32_t end = code.offset + code.bytes;
    const bool is_first = std::ranges::find(blocks, code.program, &Block::program) == blocks.end();
    if (is_first) {
      reached = 0;
      bytes_in_step = fetch.block_bytes;
    } else if (blocks.back().program != code.program) {
      reached = UINT32_MAX;
    }

    // Code that is new to the core comes line by line, and code that was evicted comes back a block at a
    // time.
    const int64_t new_bytes = end > reached ? end - std::max(code.offset, reached) : 0;
    int64_t evicted_bytes = 0;
    const int64_t capacity =
        code.core_kind == CoreKind::Cube ? fetch.cube_cache_bytes : fetch.vector_cache_bytes;
    for (int64_t offset = code.offset & block_mask_; offset <= end; offset += fetch.block_bytes) {
      const Block block{code.program, static_cast<uint32_t>(offset)};
      if (std::erase(blocks, block) == 0 && new_bytes == 0 && !is_first) evicted_bytes += fetch.block_bytes;
      blocks.push_back(block);
      if (blocks.size() > 1 && std::ssize(blocks) * fetch.block_bytes > capacity)
        blocks.erase(blocks.begin());
    }
    reached = std::max(reached, end);

    const auto lines = [&](int64_t bytes) {
      return static_cast<double>(bytes) / static_cast<double>(fetch.line_bytes);
    };
    cost.fetch =
        chip_.when(Effect::InstructionCache, (is_first ? fetch.first_miss_cycles : 0) +
                                                 lines(new_bytes + evicted_bytes) * fetch.miss_cycles);
    // After one block of code the cores have drifted apart.
    const int64_t contended = std::min(new_bytes, bytes_in_step);
    bytes_in_step -= contended;
    cost.turn = turn_cycles(chip_, code.core_kind, code.together, lines(contended));
  }

  const Chip& chip_;
  double issue_cycles_, operation_cycles_, float_cycles_;
  uint32_t block_mask_;
  EnumArray<LibraryCall, double, 5> call_cycles_{};
  std::vector<Cache> caches_;  ///< By core.
};

}  // namespace

double turn_cycles(const Chip& chip, CoreKind kind, int together, double lines) {
  const double turn = kind == CoreKind::Cube ? chip.fetch.cube_turn_cycles : chip.fetch.vector_turn_cycles;
  return chip.when(Effect::StartTogether, turn * (together - 1) * lines);
}

std::unique_ptr<IssueModel> make_issue_model(const Chip& chip) { return std::make_unique<CachedIssue>(chip); }

}  // namespace ptolab
