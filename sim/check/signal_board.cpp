#include "sim/check/signal_board.h"

namespace ptolab {

SignalBoard::Key SignalBoard::key_of(int32_t core, const Instruction& instruction) {
  const CoreId id = core_numbered(core);
  const SignalScope scope = instruction.scope;
  if (scope == SignalScope::Grid) return {scope, 0, CoreKind::Cube, instruction.id};
  const bool from_other_kind = instruction.kind == InstructionKind::CrossWait && crosses_kinds(scope);
  return {scope, scope == SignalScope::SameKind ? 0 : id.block,
          from_other_kind ? other_than(id.kind) : id.kind, instruction.id};
}

int64_t SignalBoard::set(int32_t core, const Instruction& instruction, const Clock& known) {
  const Key key = key_of(core, instruction);
  Channel& channel = channels_[key];
  const auto index = static_cast<size_t>(channel.sets[core]++ - channel.finished_rounds);
  if (index >= channel.rounds.size()) channel.rounds.resize(index + 1);
  ++channel.rounds[index].sets;
  channel.rounds[index].known.merge(known.published(core));
  channel.latest_set = instruction;
  return channel.rounds[index].sets < parties(shape_, key.scope, key.sender)
             ? 0
             : static_cast<int64_t>(index) + 1;
}

bool SignalBoard::try_wait(int32_t core, const Instruction& instruction, Clock& known) {
  const Key key = key_of(core, instruction);
  Channel& channel = channels_[key];
  const auto index = static_cast<size_t>(channel.waits[core] - channel.finished_rounds);
  if (index >= channel.rounds.size() || channel.rounds[index].sets < parties(shape_, key.scope, key.sender))
    return false;
  Round& round = channel.rounds[index];
  ++channel.waits[core];
  known.merge(round.known);
  known.learn_own(core);
  if (++round.waits == parties(shape_, key.scope, core_numbered(core).kind)) {
    channel.rounds.pop_front();
    ++channel.finished_rounds;
  }
  return true;
}

std::vector<Instruction> SignalBoard::take_unconsumed() {
  std::vector<Instruction> sets;
  for (const auto& [key, channel] : channels_)
    if (!channel.rounds.empty()) sets.push_back(channel.latest_set);
  channels_.clear();
  return sets;
}

}  // namespace ptolab
