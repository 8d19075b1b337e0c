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

  /// When the copy of an `scf.for` with that index runs; absent if always.
  Value guard_of(const Op& loop, const LoopStates& states, const SlotCycle& cycle, size_t phase, Value index,
                 std::vector<Op>& ops) {
    const auto test = [&](Predicate predicate, size_t bound) {
      return editor_.compare(ops, predicate, index, mapped(map_, loop.operands[bound]), loop.location);
    };
    const int64_t stride = std::gcd(states.trips.modulus, static_cast<int64_t>(cycle.period));
    const int64_t first_end = (states.trips.value + stride - 1) % stride + 1;
    const bool may_be_over =
        phase > 0 && (cycle.entry_phases.size() > 1 || static_cast<int64_t>(phase) >= first_end);
    const Value not_over = may_be_over ? test(Predicate::Slt, 1) : kNoValue;
    if (phase >= *cycle.entry_phases.rbegin()) return not_over;
    const Value begun = test(Predicate::Sge, 0);
    return may_be_over ? editor_.binary(ops, "arith.andi", begun, not_over, loop.location) : begun;
  }

  std::optional<Values> write_cycle(const Op& loop, const LoopStates& states, const SlotCycle& cycle,
                                    std::vector<Op>& out) {
    const Block& body = loop.regions[0];
    const bool counts = loop.code() == OpCode::For;
    const size_t start = written_;
    Op made = shell_of(loop, mapped_all(loop.operands));
    std::vector<Op>& ops = made.regions[0].ops;
    for (const Value argument : body.arguments) made.regions[0].arguments.push_back(fresh(argument));
    Values arguments = made.regions[0].arguments;
    const auto carried = static_cast<ptrdiff_t>(arguments.size() - (counts ? 1 : 0));
    Values yielded(arguments.end() - carried, arguments.end());
    for (size_t phase = 0; phase < cycle.period; ++phase) {
      if (counts && phase > 0)
        arguments[0] = editor_.binary(ops, "arith.addi", arguments[0], made.operands[2], loop.location);
      if (phase > 0)
        std::copy_n(yielded.end() - carried - (counts ? 0 : 1), carried, arguments.end() - carried);
      const Value guard = counts      ? guard_of(loop, states, cycle, phase, arguments[0], ops)
                          : phase > 0 ? yielded.back()
                                      : kNoValue;
      Cases cases;
      for (size_t head = 0; head < states.heads.size(); ++head)
        if (cycle.phases[head] == phase)
          SlotFollower::bind(body.arguments, states.heads[head], cases.emplace_back(states.outside));
      stand_for(body.arguments, arguments, cases);
      if (guard == kNoValue) {
        yielded = write(body, cases, ops);
      } else {
        Op branch = make_if(guard, {}, loop.location);
        append_yield(write(body, cases, branch.regions[0].ops), loop.location, branch.regions[0].ops);
        append_yield(yielded, loop.location, branch.regions[1].ops);
        yielded = append(std::move(branch), yielded, ops);
      }
      if (!fits(start, phase + 1, cycle.period)) return std::nullopt;
    }
    append_yield(yielded, loop.location, ops);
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
