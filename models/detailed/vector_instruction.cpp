#include "models/detailed/vector_instruction.h"

#include <algorithm>
#include <bit>

#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// The bank groups that one operand uses, repeat by repeat.
class Footprint {
 public:
  Footprint(const Chip& chip, const VectorOperand& operand)
      : vector_(chip.vector), operand_(operand), groups_(chip.ub_bank_period / chip.vector.block_bytes) {
    for (int64_t i = 0; i < operand.blocks; ++i)
      pattern_ |= uint64_t{1} << (i * operand.block_stride & (groups_ - 1));
    // With a block stride of 0, one access serves the whole repeat.
    if (pattern_ != 0)
      depth_ = operand.block_stride == 0 ? 1 : ceil_div(operand.blocks, std::popcount(pattern_));
  }

  /// How many of a repeat's blocks fall in each group that it uses.
  int64_t depth() const { return depth_; }
  int64_t address(int64_t repeat) const {
    return operand_.address + repeat * operand_.repeat_stride * vector_.block_bytes;
  }
  uint64_t groups(int64_t repeat) const {
    const uint64_t shifted = pattern_ << (address(repeat) >> log2(vector_.block_bytes) & (groups_ - 1));
    return (shifted | shifted >> groups_) & ((uint64_t{1} << groups_) - 1);
  }
  int64_t bank(int64_t repeat) const {
    return (address(repeat) >> log2(vector_.bank_bytes)) % vector_.banks_per_group;
  }

 private:
  static int log2(int64_t power_of_two) { return std::countr_zero(static_cast<uint64_t>(power_of_two)); }

  const VectorParameters& vector_;
  VectorOperand operand_;
  int64_t groups_;
  uint64_t pattern_ = 0;
  int64_t depth_ = 0;
};

struct BankCycles {
  double reads = 1;  ///< To fetch the sources of a repeat.
  double all = 1;    ///< The same with the write of the repeat before, which happens meanwhile.
};

/// What the ports of a bank group make of the operands' depths. It is the same for every repeat.
struct GroupLoad {
  GroupLoad(const VectorParameters& vector, const Footprint& a, const Footprint& b, const Footprint& written,
            bool sources_meet)
      : reads(sources_meet ? a.depth() + b.depth() : std::max(a.depth(), b.depth())),
        read_cycles(std::max({int64_t{1}, a.depth(), b.depth(), ceil_div(reads, vector.reads_per_group)})),
        cycles_with_write(ceil_div(reads + written.depth(), vector.accesses_per_group)) {}

  int64_t reads, read_cycles, cycles_with_write;
};

BankCycles bank_cycles(const VectorParameters& vector, const Footprint& a, const Footprint& b,
                       const Footprint& written, const std::array<GroupLoad, 2>& loads, int64_t repeat,
                       bool writes) {
  const uint64_t a_groups = a.groups(repeat);
  const uint64_t b_groups = b.groups(repeat);
  const bool same_blocks = a_groups == b_groups && a.address(repeat) == b.address(repeat);
  const bool meet = (a_groups & b_groups) != 0 && !same_blocks;
  const GroupLoad& load = loads[meet ? 1 : 0];
  const int64_t read_cycles = meet && a.bank(repeat) == b.bank(repeat) ? load.reads : load.read_cycles;

  auto all = static_cast<double>(std::max(read_cycles, written.depth()));
  const uint64_t written_groups = writes ? written.groups(repeat - 1) : 0;
  if ((written_groups & (a_groups | b_groups)) != 0) {
    all = std::max(all, static_cast<double>(load.cycles_with_write));
    const int64_t bank = written.bank(repeat - 1);
    if (((written_groups & a_groups) != 0 && a.bank(repeat) == bank) ||
        ((written_groups & b_groups) != 0 && b.bank(repeat) == bank))
      all = std::max(all, 1 + vector.read_write_cycles);
  }
  return {static_cast<double>(read_cycles), all};
}

}  // namespace

Cost instruction_cost(const Chip& chip, const VectorInstruction& instruction) {
  const VectorParameters& vector = chip.vector;
  const VectorParameters::Rate& rate = vector.ops[instruction.op];
  const double per_repeat = instruction.element_bytes >= 4 ? rate.cycles_32bit : rate.cycles_16bit;
  const auto repeats = static_cast<double>(instruction.repeats);
  double cycles = per_repeat * repeats;
  if (chip.effects[Effect::BankConflicts] && instruction.repeats > 0) {
    const auto& [first, second] = instruction.sources;
    const Footprint a(chip, first), b(chip, second), written(chip, instruction.destination);
    // The groups in use recur after this many repeats.
    const int64_t span = 2 * chip.ub_bank_period / vector.block_bytes;
    const int64_t strides =
        first.repeat_stride | second.repeat_stride | instruction.destination.repeat_stride | span;
    const int64_t samples = std::min(instruction.repeats, span / (strides & -strides));
    const std::array loads{GroupLoad(vector, a, b, written, false), GroupLoad(vector, a, b, written, true)};
    double sum = 0;
    for (int64_t i = 0; i < samples; ++i) {
      const bool writes = instruction.repeats > 1;
      const BankCycles banks = bank_cycles(vector, a, b, written, loads, i + (writes ? 1 : 0), writes);
      // Published rates show a read conflict doubling a 32-bit division, but not the slower 16-bit one.
      sum += std::max({per_repeat, banks.all, banks.reads * std::min(per_repeat, rate.cycles_32bit)});
    }
    cycles = sum * repeats / static_cast<double>(samples);
  }
  const double busy = std::max(cycles, vector.min_cycles);
  return {.busy = busy,
          // The floor spaces instructions; it does not delay a result.
          .latency = std::max(0.0, chip.when(Effect::ComputeLatency, rate.latency) - (busy - cycles)),
          .peak = per_repeat * repeats,
          .conflicts = busy - std::max(per_repeat * repeats, vector.min_cycles)};
}

}  // namespace ptolab
