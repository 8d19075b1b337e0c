#include "sim/interpreter/endless_loop.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "compiler/ir/scalar_op.h"

namespace ptolab {
namespace {

/// For each value that can change within the loop's body, the op that defines it.
using Definitions = std::unordered_map<Value, const Op*>;

Definitions definitions_in(const Op& loop) {
  Definitions definitions;
  const auto note = [&](const Op& op) {
    if (op.code() == OpCode::Constant) return;
    for (const Value result : op.results) definitions[result] = &op;
    for (const Block& region : op.regions)
      for (const Value argument : region.arguments) definitions[argument] = &op;
  };
  note(loop);
  walk(loop.regions[0], note);
  return definitions;
}

Value yielded_for(Value result, const Op& branch, int side) {
  return branch.regions[side].ops.back().operands[std::ranges::find(branch.results, result) -
                                                  branch.results.begin()];
}

std::optional<std::vector<Carried>> deciding_values(const Op& loop, const Function& function,
                                                    const Definitions& definitions) {
  // While a core neither writes nor waits, nothing else runs, so a load gives the same again.
  const bool loads_stay = !any_op(loop.regions[0], [](const Op& op) {
    return op.code() >= OpCode::SetFlag && op.code() != OpCode::LoadScalar && op.code() != OpCode::NoEffect;
  });
  const std::vector<Carried> carried = carried_by(loop);
  std::vector<Carried> deciding;
  std::set<Value> seen;
  for (std::vector<Value> open{condition_of_while(loop)}; !open.empty();) {
    const Value value = open.back();
    open.pop_back();
    if (!definitions.contains(value) || !seen.insert(value).second) continue;
    const Op& op = *definitions.at(value);
    if (&op == &loop) {
      if (function.type_of(value).kind != TypeKind::Scalar) return std::nullopt;
      open.push_back(deciding.emplace_back(*std::ranges::find(carried, value, &Carried::argument)).yielded);
      continue;
    }
    if (op.code() == OpCode::If)
      open.insert(open.end(), {yielded_for(value, op, 0), yielded_for(value, op, 1)});
    else if (op.code() > OpCode::SubblockCount && (op.code() != OpCode::LoadScalar || !loads_stay))
      return std::nullopt;
    open.insert(open.end(), op.operands.begin(), op.operands.end());
  }
  return deciding;
}

}  // namespace

EndlessLoopTest::EndlessLoopTest(const Op& loop, const Function& function) {
  const Definitions definitions = definitions_in(loop);
  deciding_ = deciding_values(loop, function, definitions);
  if (!deciding_ || deciding_->size() != 1) return;
  const auto defined_by = [&](Value value, OpCode code) {
    return definitions.contains(value) && definitions.at(value)->code() == code ? definitions.at(value)
                                                                                : nullptr;
  };
  const Value counter = deciding_->front().argument;
  Value next = deciding_->front().yielded;
  if (const Op* branch = defined_by(next, OpCode::If);
      branch != nullptr && branch->operands[0] == condition_of_while(loop))
    next = yielded_for(next, *branch, 0);
  const Op* comparison = defined_by(condition_of_while(loop), OpCode::CmpI);
  const Op* difference = defined_by(next, OpCode::SubI);
  const Op* step = difference != nullptr ? difference : defined_by(next, OpCode::AddI);
  const auto counts = [&](const Op* op) {
    return op != nullptr && op->operands[0] == counter && !definitions.contains(op->operands[1]);
  };
  if (counts(comparison) && counts(step))
    count_ = {counter, step->operands[1], difference != nullptr, comparison,
              function.type_of(counter).element};
}

bool EndlessLoopTest::repeats(std::span<const Word> registers, int64_t times) const {
  if (deciding_ && std::ranges::all_of(*deciding_, [&](const Carried& value) {
        return registers[value.argument] == registers[value.result];
      }))
    return true;
  if (!count_) return false;
  const Word now = registers[count_->counter];
  const Word bound = registers[count_->comparison->operands[1]];
  Word later = 0;
  if (__builtin_mul_overflow(registers[count_->step], count_->falls ? -times : times, &later) ||
      __builtin_add_overflow(now, later, &later) || wrap_to(count_->element, later) != later)
    return false;
  const auto predicate = static_cast<Predicate>(count_->comparison->immediates[0]);
  if (predicate == Predicate::Ne) return bound < std::min(now, later) || bound > std::max(now, later);
  // As unsigned numbers, those below 0 are the largest.
  return (predicate < Predicate::Ult || (now < 0) == (later < 0)) &&
         evaluate_predicate(predicate, later, bound);
}

}  // namespace ptolab
