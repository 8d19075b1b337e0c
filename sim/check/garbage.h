#pragma once

#include <map>
#include <unordered_map>

#include "sim/check/accesses.h"
#include "sim/check/lane_flow.h"
#include "sim/check/stains.h"
#include "sim/interpreter/run_state.h"
#include "sim/memory/matrix.h"

namespace ptolab {

/// Gives the present values of an integer tile on a core.
using IntegerReader = std::function<Matrix<int64_t>(const TileRef&, int32_t core)>;

/// Follows what ops make of bytes that nothing wrote, and reports it where it leaves the tiles. It is called
/// only for the ops that meet such bytes.
class GarbageTracker {
 public:
  /// With `within_boxes`, what an op leaves out of a box keeps its garbage, as the doubtful kind.
  GarbageTracker(RunState& run, IntegerReader integers, bool within_boxes)
      : run_(run), integers_(std::move(integers)), within_boxes_(within_boxes) {}

  /// Whether an op that reads no garbage must be followed all the same.
  bool concerns(const ExecutedOp& op) const {
    return (within_boxes_ && op.work.destination.layout.boxed()) ||
           (!slots_.empty() && op.work.global_use != GlobalUse::None &&
            slots_.contains(op.work.global.buffer));
  }
  /// Whether an op must be followed for its table, which may well have room to spare.
  bool concerns_table(const Region& table, Shadow& shadow) const;

  /// What each destination holds after the op, valid until the next call. The op's writes must not have been
  /// recorded yet. `target` holds the destinations.
  const std::vector<Contents>& follow(const ExecutedOp& op, int32_t core, CoreShadow& own,
                                      CoreShadow& target);

  /// Whether values, which this run lacks, would have told where some garbage goes.
  bool missed_values() const { return missed_values_; }

 private:
  struct Cause {
    const Site* site;
    const Site* scratch_of;  ///< The op that last used the bytes as scratch, if any.
    Space space;
    int64_t address;
    bool left_out;  ///< The op did not read them, but left them out of a box that it wrote.
    auto operator<=>(const Cause&) const = default;
  };
  struct Spoilt {
    Lanes lanes;
    Patches patches;
  };

  uint64_t fingerprint(const ExecutedOp& op, CoreShadow& own, CoreShadow& target) const;
  void work_out(const ExecutedOp& op, int32_t core, CoreShadow& own, CoreShadow& target);
  StainOrigin origin_of(const Cause& cause);
  std::vector<Stain> stains_in(const TileRef& tile, CoreShadow& shadow, const Site* site, bool left_out);
  void follow_source(const ExecutedOp& op, int source, int32_t core, CoreShadow& own);
  void follow_table(const ExecutedOp& op, int source, int32_t core, std::span<const Stain> stains);
  Patches chosen_of(const ExecutedOp& op, int source, int32_t core, const Patches& garbage);
  void follow_slot(const ExecutedOp& op, CoreShadow& own);
  void keep_rest_of_boxes(const ExecutedOp& op, const TileRef& tile, CoreShadow& target,
                          StainedMemory& result);
  bool may_be_made_up(const TileRef& tile, int32_t core);
  void report(const ExecutedOp& op, Flow flow, const Patches& garbage);

  RunState& run_;
  IntegerReader integers_;
  bool within_boxes_;
  bool missed_values_ = false;
  std::vector<Cause> causes_;
  std::map<Cause, int32_t> cause_numbers_;
  StainTable stains_;
  std::map<int32_t, StainedMemory> slots_;  ///< Of the FIFOs in GM that garbage has passed.
  /// Loops repeat a few calls on the same garbage many times.
  std::unordered_map<uint64_t, std::vector<Contents>> known_;

  // Of the present op.
  std::vector<Spoilt> results_;
  std::vector<Contents> contents_;
  bool can_repeat_ = true;  ///< Its fingerprint tells all that its results rest on.
};

}  // namespace ptolab
