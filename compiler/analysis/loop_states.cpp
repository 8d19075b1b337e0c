#include "compiler/analysis/loop_states.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/loops.h"
#include "compiler/ir/scalar_op.h"

namespace ptolab {
namespace {

constexpr size_t kMostCases = 16;
constexpr size_t kMostHeads = 40;
/// An index whose start is unknown is tried with each remainder, up to this many.
constexpr int64_t kMostStarts = 8;
/// Trips are counted modulo this, which most periods divide.
constexpr int64_t kCountedTrips = 240;
constexpr int64_t kFixedWork = 4'000'000;
constexpr int64_t kWorkPerValue = 200;

void set(Value value, const Residue& residue, Facts& facts) {
  if (residue == Residue())
    facts.erase(value);
  else
    facts[value] = residue;
}

Facts common(const Cases& cases) {
  Facts shared;
  for (const auto& [value, first] : cases[0]) {
    Residue all = first;
    for (const Facts& facts : cases) {
      const auto found = facts.find(value);
      all = either(all, found == facts.end() ? Residue() : found->second);
    }
    set(value, all, shared);
  }
  return shared;
}

/// The carried values of each head in which an `scf.for` can end.
std::set<Residues> results_of_for(const LoopStates& states) {
  const int64_t period = std::gcd(states.trips.modulus, kCountedTrips);
  std::set<std::pair<size_t, int64_t>> seen;
  std::vector<std::pair<size_t, int64_t>> open;
  for (size_t head = 0; head < states.entries; ++head) open.emplace_back(head, 0);
  std::set<Residues> results;
  while (!open.empty()) {
    const auto [head, count] = open.back();
    open.pop_back();
    if (!seen.emplace(head, count).second) continue;
    if (count == states.trips.value % period || (count == 0 && states.trips.least <= 0))
      results.emplace(states.heads[head].begin() + 1, states.heads[head].end());
    for (const size_t next : states.next[head]) open.emplace_back(next, (count + 1) % period);
  }
  return results;
}

}  // namespace

SlotFollower::SlotFollower(const Function& function)
    : scalars_(find_slot_scalars(function)),
      details_(scalars_.size()),
      function_(function),
      work_left_(kFixedWork + kWorkPerValue * std::ssize(scalars_)) {
  walk(function.body, [&](const Op& op) {
    if (op.code() == OpCode::For) details_[op.regions[0].arguments[0]] = Detail::Remainder;
  });
}

Residue SlotFollower::of(Value value, const Facts& facts) const {
  if (const Op* definer = scalars_[value].definer; definer != nullptr && definer->code() == OpCode::Constant)
    return result_of(*definer, function_, {});
  const auto found = facts.find(value);
  return found == facts.end() ? Residue() : found->second;
}

Residue SlotFollower::of(Value value, const Cases& cases) const {
  Residue all = of(value, cases[0]);
  for (const Facts& facts : cases) all = either(all, of(value, facts));
  return all;
}

Residues SlotFollower::of(std::span<const Value> values, const Facts& facts) const {
  Residues residues;
  for (const Value value : values) residues.push_back(of(value, facts));
  return residues;
}

void SlotFollower::bind(std::span<const Value> values, std::span<const Residue> residues, Facts& facts) {
  for (size_t i = 0; i < values.size(); ++i) set(values[i], residues[i], facts);
}

Cases SlotFollower::assuming(Value condition, bool holds, const Cases& cases) const {
  const Op* test = scalars_[condition].definer;
  Cases kept;
  for (Facts facts : cases) {
    if (of(condition, facts).is(holds ? 0 : 1)) continue;
    facts[condition] = Residue::exactly(holds ? 1 : 0);
    // Behind `if (i > 0)`, the remainder of `i - 1` has a known sign.
    if (test != nullptr && test->code() == OpCode::CmpI) {
      const Residue left = of(test->operands[0], facts);
      const Residue right = of(test->operands[1], facts);
      if (left.is_natural() && !left.is_exact() && right.is_exact() &&
          evaluate_predicate(static_cast<Predicate>(test->immediates[0]), left.least, right.value) != holds)
        set(test->operands[0], Residue::of_class(left.value, left.modulus, left.least + 1), facts);
    }
    kept.push_back(std::move(facts));
  }
  return kept;
}

void SlotFollower::step(const Op& op, Cases& cases) {
  work_left_ -= std::ssize(cases);
  if (op.results.empty() || op.code() == OpCode::Constant) return;
  if (op.code() <= OpCode::SubblockCount) {
    for (Facts& facts : cases) set(op.results[0], result_of(op, function_, of(op.operands, facts)), facts);
    return;
  }
  if (op.regions.empty() || is_spent() ||
      std::ranges::none_of(op.results, [&](Value result) { return scalars_[result].matters; })) {
    for (Facts& facts : cases) bind(op.results, Residues(op.results.size()), facts);
    return;
  }
  std::vector<Value> learnt = op.results;
  if (!is_loop(op)) learnt.push_back(op.operands[0]);
  std::set<Facts> after;
  for (Facts& facts : cases) {
    std::set<Residues> outcomes =
        is_loop(op) ? states_of(op, {facts}).results : outcomes_of_branch(op, facts);
    if (outcomes.empty()) outcomes.emplace(learnt.size());
    for (const Residues& outcome : outcomes) {
      work_left_ -= std::ssize(facts);
      bind(learnt, outcome, facts);
      after.insert(facts);
    }
  }
  cases.assign(after.begin(), after.end());
  if (cases.size() > kMostCases) cases = {common(cases)};
}

Cases SlotFollower::through(const Block& block, Cases cases) {
  for (const Op& op : block.ops) {
    --work_left_;
    if (std::ranges::any_of(op.results, [&](Value result) { return scalars_[result].matters; }))
      step(op, cases);
  }
  return cases;
}

/// Each has the results, and then the condition.
std::set<Residues> SlotFollower::outcomes_of_branch(const Op& branch, const Facts& facts) {
  std::set<Residues> outcomes;
  for (const bool holds : {true, false}) {
    const Block& side = branch.regions[holds ? 0 : 1];
    Cases taking = assuming(branch.operands[0], holds, {facts});
    if (taking.empty()) continue;
    for (const Facts& end : through(side, std::move(taking))) {
      Residues outcome = of(side.ops.back().operands, end);
      for (size_t i = 0; i < outcome.size(); ++i)
        if (!scalars_[branch.results[i]].matters) outcome[i] = {};
      outcome.push_back(Residue::exactly(holds ? 1 : 0));
      outcomes.insert(std::move(outcome));
    }
  }
  return outcomes;
}

/// Unless it is exact, there may also be no trips at all.
Residue SlotFollower::trips_of(const Op& loop, const Facts& facts) const {
  if (loop.code() != OpCode::For) return {};
  const Residue lower = of(loop.operands[0], facts);
  const Residue upper = of(loop.operands[1], facts);
  const Residue step = of(loop.operands[2], facts);
  if (!step.is_exact() || step.least <= 0) return {};
  if (lower.is_exact() && upper.is_exact() && !(lower.is_natural() && upper.is_natural())) return {};
  const Residue distance = combine(OpCode::SubI, Element::I64, upper, lower);
  const int64_t whole = (std::max<int64_t>(distance.value, 0) + step.value - 1) / step.value;
  if (distance.is_exact()) return Residue::exactly(whole);
  if (distance.modulus % step.value != 0) return {};
  return Residue::of_class(whole, distance.modulus / step.value, Residue::kAnySign);
}

Residues SlotFollower::head_of(const Op& loop, Residues arguments) const {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Value argument = loop.regions[0].arguments[i];
    if (!scalars_[argument].matters || details_[argument] == Detail::Nothing)
      arguments[i] = {};
    else if (details_[argument] == Detail::Remainder)
      arguments[i] = arguments[i].modulo(scalars_[argument].modulus);
  }
  return arguments;
}

std::vector<Residues> SlotFollower::entries_of(const Op& loop, const Facts& facts) const {
  Residues first = of(loop.operands, facts);
  if (loop.code() != OpCode::For) return {head_of(loop, first)};
  first.erase(first.begin() + 1, first.begin() + 3);
  const int64_t modulus = scalars_[loop.regions[0].arguments[0]].modulus;
  const Residue start = first[0].modulo(modulus);
  if (modulus / start.modulus > kMostStarts) return {head_of(loop, first)};
  std::vector<Residues> entries;
  for (int64_t value = start.value; value < modulus; value += start.modulus) {
    first[0] = Residue::of_class(value, modulus, start.least);
    entries.push_back(head_of(loop, first));
  }
  return entries;
}

/// Returns false if the states are too many.
bool SlotFollower::explore(const Op& loop, const Cases& cases, LoopStates& states) {
  const Block& body = loop.regions[0];
  const auto number_of = [&](const Residues& head) {
    const auto number = static_cast<size_t>(std::ranges::find(states.heads, head) - states.heads.begin());
    if (number == states.heads.size()) states.heads.push_back(head);
    return number;
  };
  for (const Facts& facts : cases)
    for (const Residues& entry : entries_of(loop, facts)) number_of(entry);
  states.entries = states.heads.size();
  std::vector<Value> yielded;
  for (const Carried& value : carried_by(loop)) yielded.push_back(value.yielded);
  for (size_t head = 0; head < states.heads.size(); ++head) {
    if (states.heads.size() > kMostHeads || is_spent()) return false;
    Facts start = states.outside;
    work_left_ -= std::ssize(start);
    bind(body.arguments, states.heads[head], start);
    states.next.emplace_back();
    for (const Facts& end : through(body, {start})) {
      Residues next = of(yielded, end);
      if (loop.code() == OpCode::For) {
        next.insert(next.begin(), combine(OpCode::AddI, function_.type_of(body.arguments[0]).element,
                                          states.heads[head][0], of(loop.operands[2], end)));
      } else {
        const Residue goes_on = of(condition_of_while(loop), end);
        Residues results = of(std::span(body.ops.back().operands).first(loop.results.size()), end);
        for (size_t i = 0; i < results.size(); ++i)
          if (!scalars_[loop.results[i]].matters) results[i] = {};
        if (!goes_on.is(1)) states.results.insert(std::move(results));
        if (goes_on.is(0)) continue;
      }
      states.next[head].insert(number_of(head_of(loop, std::move(next))));
    }
  }
  return true;
}

/// Forgets some of the argument that has taken the most values.
void SlotFollower::coarsen(const Op& loop, const LoopStates& states) {
  const std::vector<Value>& arguments = loop.regions[0].arguments;
  std::pair<size_t, size_t> most;
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::set<Residue> taken;
    for (const Residues& head : states.heads) taken.insert(head[i]);
    most = std::max(most, {taken.size(), i});
  }
  Detail& detail = details_[arguments[most.second]];
  detail = detail == Detail::Value ? Detail::Remainder : Detail::Nothing;
}

LoopStates SlotFollower::states_of(const Op& loop, const Cases& cases) {
  const Facts outside = common(cases);
  const Residue trips = trips_of(loop, outside);
  while (!is_spent()) {
    LoopStates states{.outside = outside, .trips = trips};
    if (explore(loop, cases, states)) {
      work_left_ -= kCountedTrips;
      if (loop.code() == OpCode::For) states.results = results_of_for(states);
      return states;
    }
    if (!is_spent()) coarsen(loop, states);
  }
  return {outside, {Residues(loop.regions[0].arguments.size())},
          1,       {{0}},
          trips,   {Residues(loop.results.size())}};
}

}  // namespace ptolab
