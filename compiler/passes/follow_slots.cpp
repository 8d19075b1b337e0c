#include "compiler/passes/follow_slots.h"

#include <bit>
#include <numeric>

#include "compiler/analysis/slot_cycle.h"
#include "compiler/ir/edit.h"
#include "compiler/ir/loops.h"
#include "compiler/passes/place.h"
#include "compiler/passes/unused_results.h"

namespace ptolab {
namespace {

/// Of all copies of one loop's body together, scalar ops included.
constexpr size_t kMostOps = 6000;
constexpr int64_t kShortLoop = 8;

using Values = std::vector<Value>;

void append_yield(Values values, Location where, std::vector<Op>& ops) {
  if (!values.empty())
    ops.push_back({.info = &op_named("scf.yield"), .operands = std::move(values), .location = where});
}

/// Whether a run of the loop can begin or end just before that phase, so that it may run without its
/// predecessor.
bool needs_guard(const LoopStates& states, const SlotCycle& cycle, size_t phase) {
  if (phase == 0) return cycle.entry_phases.size() > 1;
  const int64_t stride = std::gcd(states.trips.modulus, static_cast<int64_t>(cycle.period));
  return std::ranges::any_of(cycle.entry_phases, [&](size_t entry) {
    return entry == phase ||
           (static_cast<int64_t>(entry) + states.trips.value - static_cast<int64_t>(phase)) % stride == 0;
  });
}

/// Writes a function afresh, with what is known in each copy of a loop's body folded in.
class Rewriter {
 public:
  Rewriter(const Function& from, SlotFollower& follower, Function& to)
      : from_(from), follower_(follower), to_(to), editor_(to), has_addresses_(has_addresses(from)) {}

  Values run() {
    Cases cases(1);
    write(from_.body, cases, to_.body.ops);
    editor_.apply();
    return std::move(rotating_);
  }

 private:
  Element element_of(Value value) const { return to_.type_of(value).element; }
  Value fresh(Value like) { return to_.add_value(to_.values[like].name, to_.type_of(like)); }

  Values mapped_all(std::span<const Value> values) const {
    Values all;
    for (const Value value : values) all.push_back(mapped(map_, value));
    return all;
  }

  /// Returns whether the value has become a constant.
  bool fold(Value value, const Cases& cases) {
    const Residue known = follower_.of(value, cases);
    if (known.is_exact()) map_[value] = editor_.constant(known.value, element_of(value));
    return known.is_exact();
  }

  void stand_for(std::span<const Value> originals, const Values& values, const Cases& cases) {
    for (size_t i = 0; i < originals.size(); ++i)
      if (!fold(originals[i], cases)) map_[originals[i]] = values[i];
  }

  /// Returns what the block yields.
  Values write(const Block& block, Cases& cases, std::vector<Op>& out) {
    for (const Op& op : block.ops) {
      if (op.code() == OpCode::Yield) return mapped_all(op.operands);
      if (op.code() == OpCode::If) {
        write_branch(op, cases, out);
      } else if (is_loop(op)) {
        write_loop(op, cases, out);
      } else {
        follower_.step(op, cases);
        const Residue choice = op.code() == OpCode::Select ? follower_.of(op.operands[0], cases) : Residue();
        if (op.results.size() == 1 && fold(op.results[0], cases)) continue;
        if (choice.is_exact())
          map_[op.results[0]] = mapped(map_, op.operands[choice.is(0) ? 2 : 1]);
        else
          out.push_back(clone(op, from_, to_, map_));
        ++written_;
      }
    }
    return {};
  }

  /// A handle that is passed on is a copy, which the original cannot stand for.
  bool passes_tiles(const Op& op) const {
    return std::ranges::any_of(op.results,
                               [&](Value result) { return from_.type_of(result).kind == TypeKind::Tile; });
  }

  /// Appends a loop or a branch, with results of its own.
  Values append(Op op, std::span<const Value> like, std::vector<Op>& out) {
    for (const Value value : like) op.results.push_back(fresh(value));
    return out.emplace_back(std::move(op)).results;
  }

  static Op shell_of(const Op& op, Values operands) {
    return {.info = op.info,
            .operands = std::move(operands),
            .attributes = op.attributes,
            .regions = std::vector<Block>(op.regions.size()),
            .location = op.location};
  }

  void write_branch(const Op& op, Cases& cases, std::vector<Op>& out) {
    if (const Residue taken = follower_.of(op.operands[0], cases); taken.is_exact() && !passes_tiles(op)) {
      const Block& side = op.regions[taken.is(0) ? 1 : 0];
      const Values results = write(side, cases, out);
      if (!results.empty()) pass_on(side.ops.back().operands, op.results, cases);
      return stand_for(op.results, results, cases);
    }
    Op branch = shell_of(op, mapped_all(op.operands));
    for (const size_t side : {0, 1}) {
      Cases taking = follower_.assuming(op.operands[0], side == 0, cases);
      if (taking.empty()) taking = cases;
      std::vector<Op>& ops = branch.regions[side].ops;
      append_yield(write(op.regions[side], taking, ops), op.location, ops);
    }
    follower_.step(op, cases);
    stand_for(op.results, append(std::move(branch), op.results, out), cases);
  }

  void pass_on(std::span<const Value> from, std::span<const Value> to, Cases& cases) const {
    for (Facts& facts : cases) {
      Residues passed;
      for (const Value value : from) passed.push_back(follower_.of(value, facts));
      SlotFollower::bind(to, passed, facts);
    }
  }

  /// Copies of a tile without an address could not share bytes beside tiles that keep theirs.
  bool can_copy(const Op& loop) const {
    const auto is_unplaced = [](const Op& op) { return op.allocates() && op.operands[0] == kNoValue; };
    return !follower_.is_spent() && !passes_tiles(loop) &&
           !(has_addresses_ && any_op(loop.regions[0], is_unplaced));
  }

  bool is_best_whole(const Op& loop, const LoopStates& states, const SlotCycle& cycle) const {
    if (!states.trips.is_exact() || states.trips.value == 0) return false;
    const int64_t trips = states.trips.value;
    const auto period = static_cast<int64_t>(cycle.period);
    if (period > 1 && cycle.entry_phases.size() == 1 &&
        (trips <= period || (trips <= kShortLoop && !any_op(loop.regions[0], is_loop))))
      return true;
    for (size_t i = 0; trips <= kShortLoop && i < loop.regions[0].arguments.size(); ++i)
      if (follower_.scalar(loop.regions[0].arguments[i]).is_part_of_address &&
          states.heads[0][i].is_natural() && !states.heads[0][i].is_exact())
        return true;
    return false;
  }

  void write_loop(const Op& loop, Cases& cases, std::vector<Op>& out) {
    const LoopStates states = follower_.states_of(loop, cases);
    const bool copies = can_copy(loop);
    const SlotCycle cycle = copies ? find_cycle(states, loop.code() == OpCode::While) : no_cycle(states);
    if (copies && is_best_whole(loop, states, cycle) && write_whole(loop, states.trips.value, cases, out))
      return;
    std::optional<Values> results = write_cycle(loop, states, cycle, out);
    if (!results) results = write_cycle(loop, states, no_cycle(states), out);
    follower_.step(loop, cases);
    stand_for(loop.results, *results, cases);
  }

  /// Whether `copies` fit, by the `done` that have been written since `start`. If not, those are forgotten.
  bool fits(size_t start, size_t done, size_t copies) {
    if (copies == 1 || (!follower_.is_spent() && (written_ - start) * copies <= kMostOps * done)) return true;
    written_ = start;
    return false;
  }

  bool write_whole(const Op& loop, int64_t trips, Cases& cases, std::vector<Op>& out) {
    const Block& body = loop.regions[0];
    const Value index = body.arguments[0];
    const std::span<const Value> arguments = std::span(body.arguments).subspan(1);
    const size_t start = written_;
    const Residue lower = follower_.of(loop.operands[0], cases);
    const Residue step = follower_.of(loop.operands[2], cases);
    std::span<const Value> handed = std::span(loop.operands).subspan(3);
    Values carried = mapped_all(handed);
    Cases inside = cases;
    std::vector<Op> ops;
    for (int64_t trip = 0; trip < trips; ++trip) {
      pass_on(handed, arguments, inside);
      stand_for(arguments, carried, inside);
      for (Facts& facts : inside) facts[index] = Residue::exactly(lower.value + trip * step.value);
      fold(index, inside);
      carried = write(body, inside, ops);
      if (!carried.empty()) handed = body.ops.back().operands;
      if (!fits(start, trip + 1, trips)) return false;
    }
    pass_on(handed, loop.results, inside);
    stand_for(loop.results, carried, inside);
    cases = std::move(inside);
    std::ranges::move(ops, std::back_inserter(out));
    return true;
  }

  /// At run time: how far into its cycle the loop begins.
  Value entry_phase(const Op& loop, const LoopStates& states, const SlotCycle& cycle, std::vector<Op>& ops) {
    const Element element = element_of(loop.operands[0]);
    Value phase = editor_.constant(0, element);
    for (const size_t entry : cycle.entry_phases) {
      if (entry == 0) continue;
      const Residues& head = states.heads[std::ranges::find(cycle.phases, entry) - cycle.phases.begin()];
      Value all = kNoValue;
      for (const size_t argument : cycle.arguments) {
        Value value = mapped(map_, loop.operands[argument == 0 ? 0 : argument + 2]);
        const auto constant = [&](int64_t number) { return editor_.constant(number, element_of(value)); };
        if (const int64_t modulus = head[argument].modulus; modulus != 0)
          value = editor_.binary(ops, "arith.remui", value, constant(modulus), loop.location);
        const Value same =
            editor_.compare(ops, Predicate::Eq, value, constant(head[argument].value), loop.location);
        all = all == kNoValue ? same : editor_.binary(ops, "arith.andi", all, same, loop.location);
      }
      const Value earlier = std::exchange(phase, to_.add_value("phase", Type::scalar(element)));
      ops.push_back({.info = &op_named("arith.select"),
                     .operands = {all, editor_.constant(static_cast<Word>(entry), element), earlier},
                     .results = {phase},
                     .location = loop.location});
    }
    return phase;
  }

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
  Value guard_of(const Copies& copies, size_t phase, std::vector<Op>& ops) {
    if (copies.indices.empty()) return copies.yielded.back();
    const auto test = [&](Predicate predicate, size_t bound) {
      return editor_.compare(ops, predicate, copies.indices[phase], mapped(map_, copies.loop.operands[bound]),
                             copies.loop.location);
    };
    if (phase >= *copies.cycle.entry_phases.rbegin()) return test(Predicate::Slt, 1);
    const Value begun = test(Predicate::Sge, 0);
    return phase == 0
               ? begun
               : editor_.binary(ops, "arith.andi", begun, test(Predicate::Slt, 1), copies.loop.location);
  }

  bool write_copy(Copies& copies, size_t phase, std::vector<Op>& ops) {
    const Block& body = copies.loop.regions[0];
    const bool counts = !copies.indices.empty();
    Values arguments = copies.carried;
    if (phase > 0)
      std::copy_n(copies.yielded.end() - std::ssize(arguments) - (counts ? 0 : 1), arguments.size(),
                  arguments.begin());
    if (counts) arguments.insert(arguments.begin(), copies.indices[phase]);
    Cases cases;
    for (size_t head = 0; head < copies.states.heads.size(); ++head)
      if (copies.cycle.phases[head] == phase)
        SlotFollower::bind(body.arguments, copies.states.heads[head],
                           cases.emplace_back(copies.states.outside));
    stand_for(body.arguments, arguments, cases);
    copies.yielded = write(body, cases, ops);
    return fits(copies.start, phase + 1, copies.cycle.period);
  }

  /// Each guard lies within the one before, where it can: flags are fewer if the later copy implies the
  /// earlier.
  bool write_phases(Copies& copies, size_t first, size_t end, bool is_guarded, std::vector<Op>& ops) {
    const SlotCycle& cycle = copies.cycle;
    const size_t last_entry = *cycle.entry_phases.rbegin();
    for (size_t phase = first; phase < end;) {
      if ((is_guarded && phase == first) || !needs_guard(copies.states, cycle, phase)) {
        if (!write_copy(copies, phase++, ops)) return false;
        continue;
      }
      const size_t stop = phase < last_entry ? *cycle.entry_phases.upper_bound(phase) : end;
      Op branch = make_if(guard_of(copies, phase, ops), {}, copies.loop.location);
      append_yield(copies.yielded, branch.location, branch.regions[1].ops);
      if (!write_phases(copies, std::exchange(phase, stop), stop, true, branch.regions[0].ops)) return false;
      append_yield(copies.yielded, branch.location, branch.regions[0].ops);
      copies.yielded = append(std::move(branch), copies.yielded, ops);
    }
    return true;
  }

  std::optional<Values> write_cycle(const Op& loop, const LoopStates& states, const SlotCycle& cycle,
                                    std::vector<Op>& out) {
    const bool counts = loop.code() == OpCode::For;
    Op made = shell_of(loop, mapped_all(loop.operands));
    std::vector<Op>& ops = made.regions[0].ops;
    Values& arguments = made.regions[0].arguments;
    for (const Value argument : loop.regions[0].arguments) arguments.push_back(fresh(argument));
    const Values carried(arguments.begin() + (counts ? 1 : 0), arguments.end());
    Copies copies{loop, states, cycle, written_, {}, carried, carried};
    if (counts) copies.indices.push_back(arguments[0]);
    while (counts && copies.indices.size() < cycle.period)
      copies.indices.push_back(
          editor_.binary(ops, "arith.addi", copies.indices.back(), made.operands[2], loop.location));
    if (!write_phases(copies, 0, cycle.period, false, ops)) return std::nullopt;
    append_yield(copies.yielded, loop.location, ops);
    const auto steps = [&](Value count) {
      return editor_.binary(out, "arith.muli", mapped(map_, loop.operands[2]), count, loop.location);
    };
    if (cycle.entry_phases.size() > 1) {
      const Value skipped = steps(entry_phase(loop, states, cycle, out));
      made.operands[0] = editor_.binary(out, "arith.subi", made.operands[0], skipped, loop.location);
    }
    if (counts && cycle.period > 1) {
      made.operands[2] = steps(editor_.constant(static_cast<Word>(cycle.period), element_of(arguments[0])));
      rotating_.push_back(made.regions[0].arguments[0]);
    }
    return append(std::move(made), loop.results, out);
  }

  const Function& from_;
  SlotFollower& follower_;
  Function& to_;
  Editor editor_;
  bool has_addresses_;
  ValueMap map_;
  Values rotating_;
  size_t written_ = 0;
};

}  // namespace

Values follow_slots(Function& function) {
  SlotFollower follower(function);
  const auto picks_slots = [&](const Op& op) {
    return is_loop(op) && std::ranges::any_of(op.regions[0].arguments, [&](Value argument) {
             return follower.scalar(argument).matters;
           });
  };
  if (!any_op(function.body, picks_slots)) return {};
  Function rewritten = function;
  rewritten.body.ops.clear();
  Values rotating = Rewriter(function, follower, rewritten).run();
  remove_unused_results(rewritten);
  function = std::move(rewritten);
  return rotating;
}

}  // namespace ptolab
