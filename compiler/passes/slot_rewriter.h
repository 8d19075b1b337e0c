#pragma once

#include "compiler/analysis/slot_cycle.h"
#include "compiler/ir/edit.h"

namespace ptolab {

/// Writes a function afresh, with what is known in each copy of a loop's body folded in.
class SlotRewriter {
 public:
  using Values = std::vector<Value>;

  SlotRewriter(const Function& from, SlotFollower& follower, Function& to);

  /// Returns the indices of the loops that go round a cycle.
  Values run();

 private:
  /// Of all copies of one loop's body together, scalar ops included.
  static constexpr size_t kMostOps = 6000;

  static void append_yield(Values values, Location where, std::vector<Op>& ops);
  Element element_of(Value value) const { return to_.type_of(value).element; }
  Value fresh(Value like) { return to_.add_value(to_.values[like].name, to_.type_of(like)); }

  Values mapped_all(std::span<const Value> values) const;
  /// Returns whether the value has become a constant.
  bool fold(Value value, const Cases& cases);
  void stand_for(std::span<const Value> originals, const Values& values, const Cases& cases);
  /// Returns what the block yields.
  Values write(const Block& block, Cases& cases, std::vector<Op>& out);
  /// A handle that is passed on is a copy, which the original cannot stand for.
  bool passes_tiles(const Op& op) const;
  /// Appends a loop or a branch, with results of its own.
  Values append(Op op, std::span<const Value> like, std::vector<Op>& out);
  static Op shell_of(const Op& op, Values operands);
  void write_branch(const Op& op, Cases& cases, std::vector<Op>& out);
  void pass_on(std::span<const Value> from, std::span<const Value> to, Cases& cases) const;
  /// Copies of a tile without an address could not share bytes beside tiles that keep theirs.
  bool can_copy(const Op& loop) const;
  bool is_best_whole(const Op& loop, const LoopStates& states, const SlotCycle& cycle) const;
  void write_loop(const Op& loop, Cases& cases, std::vector<Op>& out);
  /// Whether `copies` fit, by the `done` that have been written since `start`. If not, those are forgotten.
  bool fits(size_t start, size_t done, size_t copies);
  bool write_whole(const Op& loop, int64_t trips, Cases& cases, std::vector<Op>& out);

  // In write_cycles.cpp.
  /// At run time: whether the loop begins in that phase.
  Value begins_in(const Op& loop, const LoopStates& states, const SlotCycle& cycle, size_t phase,
                  std::vector<Op>& ops);
  /// At run time: how far into its cycle the loop begins.
  Value entry_phase(const Op& loop, const LoopStates& states, const SlotCycle& cycle, std::vector<Op>& ops);
  /// One loop for each cycle, under branches that pick it.
  std::optional<Values> write_cycles(const Op& loop, const LoopStates& states,
                                     std::span<const SlotCycle> cycles, std::vector<Op>& out);
  /// A loop while its copies are written.
  struct Copies {
    const Op& loop;
    const LoopStates& states;
    const SlotCycle& cycle;
    size_t start;
    Values indices;  ///< For each phase of an `scf.for`.
    Values carried;
    Values yielded;  ///< By the latest copy.
  };

  /// Whether the copies from that phase on run; they do not, once the loop is over or before it has begun.
  Value guard_of(const Copies& copies, size_t phase, std::vector<Op>& ops);
  bool write_copy(Copies& copies, size_t phase, std::vector<Op>& ops);
  /// Each guard lies within the one before, where it can: flags are fewer if the later copy implies the
  /// earlier.
  bool write_phases(Copies& copies, size_t first, size_t end, bool is_guarded, std::vector<Op>& ops);
  std::optional<Values> write_cycle(const Op& loop, const LoopStates& states, const SlotCycle& cycle,
                                    std::vector<Op>& out);

  const Function& from_;
  SlotFollower& follower_;
  Function& to_;
  Editor editor_;
  bool has_addresses_;
  ValueMap map_;
  Values rotating_;
  size_t written_ = 0;
};

}  // namespace ptolab
