#include "compiler/passes/follow_slots.h"

#include "compiler/ir/loops.h"
#include "compiler/passes/place.h"
#include "compiler/passes/slot_rewriter.h"
#include "compiler/passes/unused_results.h"

namespace ptolab {
namespace {

constexpr int64_t kShortLoop = 8;

}  // namespace

SlotRewriter::SlotRewriter(const Function& from, SlotFollower& follower, Function& to)
    : from_(from), follower_(follower), to_(to), editor_(to), has_addresses_(has_addresses(from)) {}

SlotRewriter::Values SlotRewriter::run() {
  Cases cases(1);
  write(from_.body, cases, to_.body.ops);
  editor_.apply();
  return std::move(rotating_);
}

void SlotRewriter::append_yield(Values values, Location where, std::vector<Op>& ops) {
  if (!values.empty())
    ops.push_back({.info = &op_named("scf.yield"), .operands = std::move(values), .location = where});
}

SlotRewriter::Values SlotRewriter::mapped_all(std::span<const Value> values) const {
  Values all;
  for (const Value value : values) all.push_back(mapped(map_, value));
  return all;
}

bool SlotRewriter::fold(Value value, const Cases& cases) {
  const Residue known = follower_.of(value, cases);
  if (known.is_exact()) map_[value] = editor_.constant(known.value, element_of(value));
  return known.is_exact();
}

void SlotRewriter::stand_for(std::span<const Value> originals, const Values& values, const Cases& cases) {
  for (size_t i = 0; i < originals.size(); ++i)
    if (!fold(originals[i], cases)) map_[originals[i]] = values[i];
}

SlotRewriter::Values SlotRewriter::write(const Block& block, Cases& cases, std::vector<Op>& out) {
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

bool SlotRewriter::passes_tiles(const Op& op) const {
  return std::ranges::any_of(op.results,
                             [&](Value result) { return from_.type_of(result).kind == TypeKind::Tile; });
}

SlotRewriter::Values SlotRewriter::append(Op op, std::span<const Value> like, std::vector<Op>& out) {
  for (const Value value : like) op.results.push_back(fresh(value));
  return out.emplace_back(std::move(op)).results;
}

Op SlotRewriter::shell_of(const Op& op, Values operands) {
  return {.info = op.info,
          .operands = std::move(operands),
          .attributes = op.attributes,
          .regions = std::vector<Block>(op.regions.size()),
          .location = op.location};
}

void SlotRewriter::write_branch(const Op& op, Cases& cases, std::vector<Op>& out) {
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

void SlotRewriter::pass_on(std::span<const Value> from, std::span<const Value> to, Cases& cases) const {
  for (Facts& facts : cases) {
    Residues passed;
    for (const Value value : from) passed.push_back(follower_.of(value, facts));
    SlotFollower::bind(to, passed, facts);
  }
}

bool SlotRewriter::can_copy(const Op& loop) const {
  const auto is_unplaced = [](const Op& op) { return op.allocates() && op.operands[0] == kNoValue; };
  // Copies of a loop that only counts would pick no slot, and would no longer match its twin on another core.
  return !follower_.is_spent() && !passes_tiles(loop) && !only_computes_scalars(loop) &&
         !(has_addresses_ && any_op(loop.regions[0], is_unplaced));
}

bool SlotRewriter::is_best_whole(const Op& loop, const LoopStates& states, const SlotCycle& cycle) const {
  if (!states.trips.is_exact() || states.trips.value == 0) return false;
  const int64_t trips = states.trips.value;
  const auto period = static_cast<int64_t>(cycle.period());
  if (period > 1 && cycle.entry_phases.size() == 1 &&
      (trips <= period || (trips <= kShortLoop && !any_op(loop.regions[0], is_loop))))
    return true;
  for (size_t i = 0; trips <= kShortLoop && i < loop.regions[0].arguments.size(); ++i)
    if (follower_.scalar(loop.regions[0].arguments[i]).is_part_of_address &&
        states.heads[0][i].is_natural() && !states.heads[0][i].is_exact())
      return true;
  return false;
}

void SlotRewriter::write_loop(const Op& loop, Cases& cases, std::vector<Op>& out) {
  const LoopStates states = follower_.states_of(loop, cases);
  const bool copies = can_copy(loop);
  const std::vector<SlotCycle> cycles =
      copies ? find_cycles(states, loop.code() == OpCode::While) : std::vector{no_cycle(states)};
  if (copies && cycles.size() == 1 && is_best_whole(loop, states, cycles[0]) &&
      write_whole(loop, states.trips.value, cases, out))
    return;
  const size_t start = written_;
  std::optional<Values> results = write_cycles(loop, states, cycles, out);
  if (!results) written_ = start;
  if (!results) results = write_cycle(loop, states, no_cycle(states), out);
  follower_.step(loop, cases);
  stand_for(loop.results, *results, cases);
}

bool SlotRewriter::fits(size_t start, size_t done, size_t copies) {
  if (copies == 1 || (!follower_.is_spent() && (written_ - start) * copies <= kMostOps * done)) return true;
  written_ = start;
  return false;
}

bool SlotRewriter::write_whole(const Op& loop, int64_t trips, Cases& cases, std::vector<Op>& out) {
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

std::vector<Value> follow_slots(Function& function) {
  SlotFollower follower(function);
  const auto picks_slots = [&](const Op& op) {
    return is_loop(op) && std::ranges::any_of(op.regions[0].arguments, [&](Value argument) {
             return follower.scalar(argument).matters;
           });
  };
  if (!any_op(function.body, picks_slots)) return {};
  Function rewritten = function;
  rewritten.body.ops.clear();
  std::vector<Value> rotating = SlotRewriter(function, follower, rewritten).run();
  remove_unused_results(rewritten);
  function = std::move(rewritten);
  return rotating;
}

}  // namespace ptolab
