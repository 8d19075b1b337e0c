// Writes a loop with one copy of its body for each phase of a cycle.
#include <numeric>

#include "compiler/passes/slot_rewriter.h"

namespace ptolab {
namespace {

/// Whether a run of the loop can begin or end just before that phase, so that it may run without its
/// predecessor.
bool needs_guard(const LoopStates& states, const SlotCycle& cycle, size_t phase) {
  if (phase == 0) return cycle.entry_phases.size() > 1;
  const int64_t stride = std::gcd(states.trips.modulus, static_cast<int64_t>(cycle.period()));
  return std::ranges::any_of(cycle.entry_phases, [&](size_t entry) {
    return entry == phase ||
           (static_cast<int64_t>(entry) + states.trips.value - static_cast<int64_t>(phase)) % stride == 0;
  });
}

}  // namespace

Value SlotRewriter::begins_in(const Op& loop, const LoopStates& states, const SlotCycle& cycle, size_t phase,
                              std::vector<Op>& ops) {
  const Residues& head = states.heads[cycle.phases[phase][0]];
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
  return all;
}

Value SlotRewriter::entry_phase(const Op& loop, const LoopStates& states, const SlotCycle& cycle,
                                std::vector<Op>& ops) {
  const Element element = element_of(loop.operands[0]);
  Value phase = editor_.constant(0, element);
  for (const size_t entry : cycle.entry_phases) {
    if (entry == 0) continue;
    const Value begins = begins_in(loop, states, cycle, entry, ops);
    const Value earlier = std::exchange(phase, to_.add_value("phase", Type::scalar(element)));
    ops.push_back({.info = &op_named("arith.select"),
                   .operands = {begins, editor_.constant(static_cast<Word>(entry), element), earlier},
                   .results = {phase},
                   .location = loop.location});
  }
  return phase;
}

std::optional<SlotRewriter::Values> SlotRewriter::write_cycles(const Op& loop, const LoopStates& states,
                                                               std::span<const SlotCycle> cycles,
                                                               std::vector<Op>& out) {
  if (cycles.size() == 1) return write_cycle(loop, states, cycles[0], out);
  const size_t start = written_;
  Op branch = make_if(kNoValue, {}, loop.location);
  for (const size_t side : {0, 1}) {
    std::vector<Op>& ops = branch.regions[side].ops;
    const std::optional<Values> results =
        write_cycles(loop, states, side == 0 ? cycles.first(1) : cycles.subspan(1), ops);
    if (!results || written_ - start > kMostOps) return std::nullopt;
    append_yield(*results, loop.location, ops);
  }
  Value& any = branch.operands[0];
  for (const size_t entry : cycles[0].entry_phases) {
    const Value begins = begins_in(loop, states, cycles[0], entry, out);
    any = any == kNoValue ? begins : editor_.binary(out, "arith.ori", any, begins, loop.location);
  }
  return append(std::move(branch), loop.results, out);
}

Value SlotRewriter::guard_of(const Copies& copies, size_t phase, std::vector<Op>& ops) {
  if (copies.indices.empty()) return copies.yielded.back();
  const auto test = [&](Predicate predicate, size_t bound) {
    return editor_.compare(ops, predicate, copies.indices[phase], mapped(map_, copies.loop.operands[bound]),
                           copies.loop.location);
  };
  if (phase >= *copies.cycle.entry_phases.rbegin()) return test(Predicate::Slt, 1);
  const Value begun = test(Predicate::Sge, 0);
  return phase == 0 ? begun
                    : editor_.binary(ops, "arith.andi", begun, test(Predicate::Slt, 1), copies.loop.location);
}

bool SlotRewriter::write_copy(Copies& copies, size_t phase, std::vector<Op>& ops) {
  const Block& body = copies.loop.regions[0];
  const bool counts = !copies.indices.empty();
  Values arguments = copies.carried;
  if (phase > 0)
    std::copy_n(copies.yielded.end() - std::ssize(arguments) - (counts ? 0 : 1), arguments.size(),
                arguments.begin());
  if (counts) arguments.insert(arguments.begin(), copies.indices[phase]);
  Cases cases;
  for (const size_t head : copies.cycle.phases[phase])
    SlotFollower::bind(body.arguments, copies.states.heads[head], cases.emplace_back(copies.states.outside));
  stand_for(body.arguments, arguments, cases);
  copies.yielded = write(body, cases, ops);
  return fits(copies.start, phase + 1, copies.cycle.period());
}

bool SlotRewriter::write_phases(Copies& copies, size_t first, size_t end, bool is_guarded,
                                std::vector<Op>& ops) {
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

std::optional<SlotRewriter::Values> SlotRewriter::write_cycle(const Op& loop, const LoopStates& states,
                                                              const SlotCycle& cycle, std::vector<Op>& out) {
  const bool counts = loop.code() == OpCode::For;
  Op made = shell_of(loop, mapped_all(loop.operands));
  std::vector<Op>& ops = made.regions[0].ops;
  Values& arguments = made.regions[0].arguments;
  for (const Value argument : loop.regions[0].arguments) arguments.push_back(fresh(argument));
  const Values carried(arguments.begin() + (counts ? 1 : 0), arguments.end());
  Copies copies{loop, states, cycle, written_, {}, carried, carried};
  if (counts) copies.indices.push_back(arguments[0]);
  while (counts && copies.indices.size() < cycle.period())
    copies.indices.push_back(
        editor_.binary(ops, "arith.addi", copies.indices.back(), made.operands[2], loop.location));
  if (!write_phases(copies, 0, cycle.period(), false, ops)) return std::nullopt;
  append_yield(copies.yielded, loop.location, ops);
  const auto steps = [&](Value count) {
    return editor_.binary(out, "arith.muli", mapped(map_, loop.operands[2]), count, loop.location);
  };
  if (cycle.entry_phases.size() > 1) {
    const Value skipped = steps(entry_phase(loop, states, cycle, out));
    made.operands[0] = editor_.binary(out, "arith.subi", made.operands[0], skipped, loop.location);
  }
  if (counts && cycle.period() > 1) {
    made.operands[2] = steps(editor_.constant(static_cast<Word>(cycle.period()), element_of(arguments[0])));
    rotating_.push_back(made.regions[0].arguments[0]);
  }
  return append(std::move(made), loop.results, out);
}

}  // namespace ptolab
