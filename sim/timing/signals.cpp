#include "sim/timing/signals.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "sim/cores.h"
#include "support/error.h"

namespace ptolab {

Signals::Channel& Signals::channel(int block, SignalScope scope, int id, CoreKind receiver) {
  const bool launch_wide = scope == SignalScope::SameKind || scope == SignalScope::Grid;
  const auto [found, fresh] = channels_.try_emplace(
      {launch_wide ? -1 : block, scope, id, scope == SignalScope::Grid ? CoreKind::Cube : receiver});
  Channel& channel = found->second;
  if (!fresh) return channel;
  channel.receivers = parties(shape_, scope, receiver);
  channel.senders = parties(shape_, scope, crosses_kinds(scope) ? other_than(receiver) : receiver);
  return channel;
}

std::vector<int> Signals::set(CoreId sender, SignalScope scope, int id, TimeAndCause arrival) {
  Channel& to =
      channel(sender.block, scope, id, crosses_kinds(scope) ? other_than(sender.kind) : sender.kind);
  const auto index = static_cast<size_t>(to.sets_by_core[number_of(sender)]++ - to.first_round);
  if (index >= kMostPendingSets) fail("cross-core signal {} is set {} times without a wait", id, index);
  if (index == to.rounds.size()) to.rounds.emplace_back();
  Round& round = to.rounds[index];
  round.arrival.delay_to(arrival);
  return ++round.sets == to.senders ? std::exchange(to.waiting, {}) : std::vector<int>();
}

std::optional<TimeAndCause> Signals::take(CoreId receiver, int core, SignalScope scope, int id) {
  Channel& from = channel(receiver.block, scope, id, receiver.kind);
  int64_t& waits = from.waits_by_core[number_of(receiver)];
  const auto index = static_cast<size_t>(waits - from.first_round);
  if (index >= from.rounds.size() || from.rounds[index].sets < from.senders) {
    if (std::ranges::find(from.waiting, core) == from.waiting.end()) from.waiting.push_back(core);
    return std::nullopt;
  }
  ++waits;
  const TimeAndCause arrival = from.rounds[index].arrival;
  if (++from.rounds[index].waits == from.receivers) {
    from.rounds.pop_front();
    ++from.first_round;
  }
  return arrival;
}

void Signals::forget_block(int block) {
  const auto first_of = [&](int b) {
    return channels_.lower_bound({b, {}, std::numeric_limits<int>::min(), {}});
  };
  channels_.erase(first_of(block), first_of(block + 1));
}

void Signals::for_each_stamp(const StampVisitor& visit) {
  for (auto& [key, channel] : channels_)
    for (Round& round : channel.rounds) visit(round.arrival);
}

}  // namespace ptolab
