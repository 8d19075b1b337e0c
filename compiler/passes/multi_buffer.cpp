#include "compiler/passes/multi_buffer.h"

#include <algorithm>
#include <bit>

#include "compiler/analysis/buffers.h"
#include "compiler/analysis/loop_work.h"
#include "compiler/ir/entry_arguments.h"
#include "compiler/passes/unroll.h"

namespace ptolab {
namespace {

constexpr int kMostAutomaticBuffers = 4;
/// A further slot must promise at least this much.
constexpr double kLeastGain = 1.02;
/// Unrolling is not worth the code beyond this many nodes in one loop.
constexpr int kMostAutomaticNodes = 1024;

class Rotator {
 public:
  Rotator(const Program& program, const Chip& chip)
      : function_(program.function),
        chip_(chip),
        timeline_(build_timeline(program, chip)),
        buffers_(find_buffers(timeline_)),
        copies_(buffers_.list.size(), 1) {
    walk(function_.body, [&](const Op& op) {
      if (op.code() == OpCode::SetValidShape) reshaped_.insert(op.operands[0]);
      for (const Value operand : op.operands) ++uses_[operand];
      if (op.code() == OpCode::Slot || op.code() == OpCode::Subview || op.code() == OpCode::Reinterpret)
        roots_[op.results[0]] = root_of(op.operands[0]);
    });
  }

  /// Inner loops come first, since they run most and should get the space.
  UnrollPlan plan(int buffers, std::span<const Value> rotating) {
    UnrollPlan plan;
    std::vector<int> inner_copies(timeline_.scopes.size(), 1);
    for (int index = static_cast<int>(timeline_.scopes.size()) - 1; index > 0; --index) {
      const Scope& loop = timeline_.scopes[index];
      int copies = 1;
      if (loop.op->code() == OpCode::For && loop.trips.high > 1 && !allocates_carried_tile(*loop.op) &&
          !carries_scales(index) &&
          (buffers != kAutoBuffers || std::ranges::count(rotating, loop.op->regions[0].arguments[0]) == 0)) {
        Unrolling unrolling{.trips = loop.trips};
        const std::map<int, unsigned> streamed =
            streamed_in(index, buffers == kAutoBuffers, unrolling.renewed);
        if (buffers == kAutoBuffers)
          copies = choose_depth(index, streamed, inner_copies[index]);
        else if (!streamed.empty())
          copies = static_cast<int>(std::min<int64_t>(buffers, loop.trips.high));
        for (const auto& [buffer, pipes] : streamed) {
          copies_[buffer] = std::max(copies_[buffer], copies);
          for (const Value member : buffers_.list[buffer].members)
            if (buffers != kAutoBuffers) unrolling.rotations[member] = buffer;
        }
        unrolling.slots = copies;
        if (copies > 1 && is_short_inner_loop(index, inner_copies[index]))
          copies = static_cast<int>(loop.trips.high);
        unrolling.copies = copies;
        if (copies > 1) plan[loop.op] = std::move(unrolling);
      }
      inner_copies[loop.parent] =
          std::max(inner_copies[loop.parent], std::min(inner_copies[index] * copies, kMostAutomaticNodes));
    }
    return plan;
  }

 private:
  /// Unrolled whole, such a loop hands its slots to its next run without guards on the first and last trip.
  bool is_short_inner_loop(int index, int inner_copies) const {
    const Scope& loop = timeline_.scopes[index];
    return timeline_.outer_loop(index) != 0 && inner_copies == 1 && loop.trips.low == loop.trips.high &&
           loop.trips.high <= kMostBuffers &&
           (loop.end - loop.begin) * loop.trips.high <= kMostAutomaticNodes / 4;
  }

  /// Its copies would have bytes of their own, which a later iteration can tell.
  bool allocates_carried_tile(const Op& loop) const {
    return any_op(loop.regions[0], [&](const Op& op) {
      return op.allocates() && timeline_.allocations.at(op.results[0]).carried;
    });
  }

  /// Scales that outlive an iteration hold their operand to one place, which its copies would not share.
  bool carries_scales(int loop) {
    return std::ranges::any_of(buffers_.scaled, [&](const auto& tie) {
      return buffers_.live_across[loop].contains(buffers_.of_allocation.at(tie.first));
    });
  }

  Value root_of(Value handle) const { return roots_.contains(handle) ? roots_.at(handle) : handle; }

  /// The buffers that each iteration fills and empties on different pipes, with a bit for each of those.
  /// `renewed` receives the tiles from outside the loop that each copy can allocate afresh.
  std::map<int, unsigned> streamed_in(int index, bool with_accumulators, std::vector<Value>& renewed) {
    const Scope& loop = timeline_.scopes[index];
    std::set<int> fixed = buffers_.live_across[index];
    for (const auto& [root, buffer] : buffers_.of_allocation)
      if (timeline_.allocations.at(root).yielded) fixed.insert(buffer);
    const std::map<Value, int> outer = outer_handles(*loop.op, fixed);
    for (const auto& [handle, buffer] : outer)
      if (!fixed.contains(buffer)) renewed.push_back(handle);

    std::map<int, unsigned> pipes;
    std::set<int> owned;
    for (int node = loop.begin + 1; node < loop.end; ++node) {
      for (const TileAccess& access : timeline_.nodes[node].tiles) {
        const int buffer = buffers_.of(access);
        if (buffer < 0 || fixed.contains(buffer) || (access.space() == Space::L0C && !with_accumulators))
          continue;
        if (timeline_.allocations.at(access.root).op->code() != OpCode::AllocTile) continue;
        pipes[buffer] |= bit_of(timeline_.nodes[node].pipe);
        if (timeline_.scopes[timeline_.nodes[node].scope].loop == index) owned.insert(buffer);
      }
    }
    std::erase_if(pipes, [&](const auto& entry) {
      return !owned.contains(entry.first) || std::has_single_bit(entry.second);
    });
    return pipes;
  }

  /// The handles that the loop uses but does not define, with their buffers. Those that a fresh allocation
  /// cannot stand in for, being views or having their shape changed elsewhere, add their buffers to `fixed`.
  std::map<Value, int> outer_handles(const Op& loop, std::set<int>& fixed) const {
    std::set<Value> defined;
    std::set<Value> reshaped_first;
    std::map<Value, int> uses;
    for (const Op& top : loop.regions[0].ops) {
      if (top.code() == OpCode::SetValidShape && !uses.contains(top.operands[0]))
        reshaped_first.insert(top.operands[0]);
      const auto note = [&](const Op& op) {
        defined.insert(op.results.begin(), op.results.end());
        for (const Value operand : op.operands)
          if (operand != kNoValue && !defined.contains(operand)) ++uses[operand];
      };
      note(top);
      for (const Block& region : top.regions) walk(region, note);
    }
    std::map<Value, int> handles;
    for (const auto& [handle, count] : uses) {
      const auto buffer = buffers_.of_allocation.find(root_of(handle));
      if (buffer == buffers_.of_allocation.end()) continue;
      handles[handle] = buffer->second;
      const bool shape_is_local =
          !reshaped_.contains(handle) || (reshaped_first.contains(handle) && count == uses_.at(handle));
      if (root_of(handle) != handle || !shape_is_local ||
          timeline_.allocations.at(handle).op->code() != OpCode::AllocTile ||
          allocates_argument(*timeline_.allocations.at(handle).op))
        fixed.insert(buffer->second);
    }
    return handles;
  }

  /// How many slots of all its streamed buffers fit in a memory beside everything else that the loop needs.
  int slots_that_fit(const Scope& loop, Space space, const std::map<int, unsigned>& streamed) const {
    std::map<int, int64_t> changes;
    int64_t slot = 0;
    for (int index = 0; index < static_cast<int>(buffers_.list.size()); ++index) {
      const Buffer& buffer = buffers_.list[index];
      if (buffer.space != space || buffer.last < loop.begin || buffer.first > loop.end) continue;
      if (streamed.contains(index)) {
        slot += buffer.bytes;
        continue;
      }
      changes[buffer.first] += buffer.bytes * copies_[index];
      changes[buffer.last + 1] -= buffer.bytes * copies_[index];
    }
    int64_t live = 0;
    int64_t peak = 0;
    for (const auto& [node, change] : changes) peak = std::max(peak, live += change);
    return static_cast<int>(
        std::clamp<int64_t>((chip_.capacity[space] - peak) / slot, 1, kMostAutomaticBuffers));
  }

  int choose_depth(int index, const std::map<int, unsigned>& streamed, int inner_copies) const {
    const Scope& loop = timeline_.scopes[index];
    if (streamed.empty()) return 1;
    const LoopBody body(work_of_iteration(timeline_, index, vector_calls_), chip_);
    PerSpace<std::set<unsigned>> rounds;
    for (const auto& [buffer, pipes] : streamed) rounds[buffers_.list[buffer].space].insert(pipes);
    int depth = 1;
    for (const Space space : kSpaces) {
      if (rounds[space].empty()) continue;
      const auto period = [&](double slots) {
        double cycles = 0;
        for (const unsigned pipes : rounds[space])
          cycles = std::max(cycles,
                            estimate({{.body = &body, .computing = pipes, .shared = {slots}}}, chip_).cycles);
        return cycles;
      };
      const int most = slots_that_fit(loop, space, streamed);
      int slots = 1;
      while (slots < most && period(slots) > kLeastGain * period(slots + 1)) ++slots;
      depth = std::max(depth, slots);
    }
    depth = static_cast<int>(std::min<int64_t>(depth, loop.trips.high));
    return std::clamp(kMostAutomaticNodes / ((loop.end - loop.begin) * inner_copies), 1, depth);
  }

  const Function& function_;
  const Chip& chip_;
  VectorCalls vector_calls_{function_, chip_.arch};
  Timeline timeline_;
  Buffers buffers_;
  std::vector<int> copies_;
  std::set<Value> reshaped_;
  std::unordered_map<Value, int> uses_;
  std::unordered_map<Value, Value> roots_;
};

}  // namespace

void multi_buffer(Program& program, const Chip& chip, int buffers, std::span<const Value> rotating) {
  if (buffers == 1 || !any_op(program.function.body, [](const Op& op) { return op.code() == OpCode::For; }))
    return;
  const UnrollPlan plan = Rotator(program, chip).plan(buffers, rotating);
  if (!plan.empty()) unroll_loops(program.function, plan);
}

}  // namespace ptolab
