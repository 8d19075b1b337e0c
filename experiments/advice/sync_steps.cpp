#include "experiments/advice/sync_steps.h"

namespace ptolab::advice {

bool reaches_beyond_core(const Op& op) {
  const OpCode code = op.code();
  return code == OpCode::Call || (code >= OpCode::CrossSet && code <= OpCode::GridBarrier) ||
         (code >= OpCode::Push && code <= OpCode::Free);
}

SyncSteps::SyncSteps(const Block& original, const Block& edited, const Timeline& timeline)
    : scalars_(timeline.scalars) {
  for (const Scope& scope : timeline.scopes)
    if (scope.kind == ScopeKind::Loop && scope.trips.low == 1 && scope.trips.high == 1)
      single_trips_.insert(scope.op);
  steps_ = align(original, edited);
  Raised raised;
  check_turns(steps_, raised);
  for (const auto& [flag, fate] : raised) flags_[flag].alternates = false;
  for (const auto& [key, place] : places_)
    if (places_.contains({std::get<0>(key), std::get<1>(key), std::nullopt}))
      flags_[place].alternates = false;
}

std::vector<SyncStep> SyncSteps::align(const Block& original, const Block& edited) {
  std::vector<SyncStep> steps;
  auto next = edited.ops.begin();
  for (auto op = original.ops.begin(); op != original.ops.end() || next != edited.ops.end();) {
    const auto is_next = [&](const Op& own) {
      return next != edited.ops.end() && own.info == next->info && own.operands == next->operands &&
             own.immediates == next->immediates && own.location == next->location;
    };
    const auto run_end = std::find_if_not(op, original.ops.end(), std::mem_fn(&Op::synchronises));
    if (op != original.ops.end() && is_next(*op)) {
      SyncStep& step = steps.emplace_back(step_of(*op, Fate::Kept));
      for (size_t i = 0; i < op->regions.size(); ++i)
        step.regions.push_back(align(op->regions[i], next->regions[i]));
      ++op;
      ++next;
    } else if (next != edited.ops.end() && next->synchronises() && std::none_of(op, run_end, is_next)) {
      steps.push_back(step_of(*next++, Fate::Added));
    } else if (op != run_end) {
      steps.push_back(step_of(*op++, Fate::Removed));
    } else {
      are_aligned_ = false;
      break;
    }
  }
  return steps;
}

SyncStep SyncSteps::step_of(const Op& op, Fate fate) {
  if (op.code() != OpCode::SetFlag && op.code() != OpCode::WaitFlag) return {&op, fate};
  const Range id =
      scalars_.range(op.operands.empty() ? Linear(op.immediates[2]) : scalars_.of(op.operands[0]));
  const auto [entry, is_new] = places_.try_emplace(
      {op.pipe_immediate(0), op.pipe_immediate(1), id.low == id.high ? std::optional(id.low) : std::nullopt},
      static_cast<int>(flags_.size()));
  FlagUse& flag = is_new ? flags_.emplace_back() : flags_[entry->second];
  flag.is_edited = flag.is_edited || fate != Fate::Kept;
  flag.is_added = flag.is_added || fate == Fate::Added;
  return {&op, fate, entry->second};
}

void SyncSteps::check_turns(const std::vector<SyncStep>& steps, Raised& raised) {
  for (const SyncStep& step : steps) {
    if (step.op->code() == OpCode::SetFlag) {
      if (!raised.emplace(step.flag, step.fate).second) flags_[step.flag].alternates = false;
    } else if (step.op->code() == OpCode::WaitFlag) {
      const auto set = raised.extract(step.flag);
      if (!set || set.mapped() != step.fate) flags_[step.flag].alternates = false;
    } else if (single_trips_.contains(step.op)) {
      check_turns(step.regions[0], raised);
    } else if (!step.regions.empty()) {
      // Both sides of a branch must leave the same flags set, and a loop's body those that it found.
      Raised other = raised;
      check_turns(step.regions[0], raised);
      if (step.regions.size() > 1) check_turns(step.regions[1], other);
      std::vector<Raised::value_type> differing;
      std::ranges::set_symmetric_difference(raised, other, std::back_inserter(differing));
      for (const auto& [flag, fate] : differing) flags_[flag].alternates = false;
    }
  }
}

}  // namespace ptolab::advice
