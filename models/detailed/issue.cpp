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
    const uint32_t last = (code.offset + code.bytes) & block_mask_;
    if (core >= std::ssize(caches_) || caches_[core].empty() ||
        caches_[core].back() != Block{code.program, last})
      fetch(code, core, cost);
    return cost;
  }

  void next_launch() override { caches_.clear(); }

 private:
  struct Block {
    uint32_t program = 0;
    uint32_t offset = 0;
    bool operator==(const Block&) const = default;
  };

  [[gnu::noinline]] void fetch(const IssuedCode& code, int core, IssueCost& cost) {
    const FetchParameters& fetch = chip_.fetch;
    if (core >= std::ssize(caches_)) caches_.resize(core + 1);
    std::vector<Block>& blocks = caches_[core];
    const int64_t capacity =
        code.core_kind == CoreKind::Cube ? fetch.cube_cache_bytes : fetch.vector_cache_bytes;
    for (int64_t offset = code.offset & block_mask_; offset <= int64_t{code.offset} + code.bytes;
         offset += fetch.block_bytes) {
      const Block block{code.program, static_cast<uint32_t>(offset)};
      const bool is_first = std::ranges::find(blocks, code.program, &Block::program) == blocks.end();
      if (std::erase(blocks, block) == 0) {
        cost.fetch +=
            chip_.when(Effect::InstructionCache, is_first ? fetch.first_miss_cycles : fetch.miss_cycles);
        // By their next block the cores have drifted apart.
        if (is_first)
          cost.turn +=
              turn_cycles(chip_, code.core_kind, code.together, fetch.block_bytes / fetch.line_bytes);
      }
      blocks.push_back(block);
      if (std::ssize(blocks) * fetch.block_bytes > capacity) blocks.erase(blocks.begin());
    }
  }

  const Chip& chip_;
  double issue_cycles_, operation_cycles_, float_cycles_;
  uint32_t block_mask_;
  EnumArray<LibraryCall, double, 5> call_cycles_{};
  std::vector<std::vector<Block>> caches_;  ///< For each core, the least recently used first.
};

}  // namespace

double turn_cycles(const Chip& chip, CoreKind kind, int together, int64_t lines) {
  const double turn = kind == CoreKind::Cube ? chip.fetch.cube_turn_cycles : chip.fetch.vector_turn_cycles;
  return chip.when(Effect::StartTogether, turn * (together - 1) * static_cast<double>(lines));
}

std::unique_ptr<IssueModel> make_issue_model(const Chip& chip) { return std::make_unique<CachedIssue>(chip); }

}  // namespace ptolab
