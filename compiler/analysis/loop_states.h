// Runs a function on what is known of the integers that place its tiles, to find the states that each loop
// goes through.
#pragma once

#include <map>
#include <set>

#include "compiler/analysis/residues.h"
#include "compiler/analysis/slot_scalars.h"

namespace ptolab {

/// What is known on one kind of path. Constants and unknown values are left out.
using Facts = std::map<Value, Residue>;
/// Every execution takes one of these.
using Cases = std::vector<Facts>;
using Residues = std::vector<Residue>;

struct LoopStates {
  Facts outside;
  /// Of the body's arguments at the start of an iteration. A loop begins in one of the first `entries`.
  std::vector<Residues> heads;
  size_t entries = 0;
  std::vector<std::set<size_t>> next;
  Residue trips;
  std::set<Residues> results;
};

/// The work is bounded by the function's size. Once that is used up, nothing more is known of any loop.
class SlotFollower {
 public:
  explicit SlotFollower(const Function& function);

  const SlotScalar& scalar(Value value) const { return scalars_[value]; }
  bool is_spent() const { return work_left_ < 0; }

  Residue of(Value value, const Facts& facts) const;
  Residue of(Value value, const Cases& cases) const;
  static void bind(std::span<const Value> values, std::span<const Residue> residues, Facts& facts);

  /// Adds what is known of the op's results.
  void step(const Op& op, Cases& cases);
  /// The cases in which a condition can have that value, knowing that it has.
  Cases assuming(Value condition, bool holds, const Cases& cases) const;
  LoopStates states_of(const Op& loop, const Cases& cases);

 private:
  /// How much of a body's argument the states keep. It falls where they would be too many.
  enum class Detail : uint8_t { Value, Remainder, Nothing };

  Residues of(std::span<const Value> values, const Facts& facts) const;
  Cases through(const Block& block, Cases cases);
  std::set<Residues> outcomes_of_branch(const Op& branch, const Facts& facts);
  Residue trips_of(const Op& loop, const Facts& facts) const;
  Residues head_of(const Op& loop, Residues arguments) const;
  std::vector<Residues> entries_of(const Op& loop, const Facts& facts) const;
  bool explore(const Op& loop, const Cases& cases, LoopStates& states);
  void coarsen(const Op& loop, const LoopStates& states);

  std::vector<SlotScalar> scalars_;
  std::vector<Detail> details_;
  const Function& function_;
  int64_t work_left_;
};

}  // namespace ptolab
