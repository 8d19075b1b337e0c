#include "sim/timing/signals.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "support/error.h"

namespace ptolab {
namespace {

CoreKind other(CoreKind kind) { return kind == CoreKind::Cube ? CoreKind::Vector : CoreKind::Cube; }

int64_t number_of(CoreId core) {
  return int64_t{core.block} * (kVectorCoresPerBlock + 1) +
         (core.kind == CoreKind::Cube ? 0 : core.subblock + 1);
}

}  // namespace

Signals::Channel& Signals::channel(int block, SignalScope scope, int id, CoreKind receiver) {
  const bool launch_wide = scope == SignalScope::SameKind || scope == SignalScope::Grid;
  const auto [found, fresh] = channels_.try_emplace(
      {launch_wide ? -1 : block, scope, id, scope == SignalScope::Grid ? CoreKind::Cube : receiver});
  Channel& channel = found->second;
  if (!fresh) return channel;
  const auto per_block = [&](CoreKind kind) {
    return kind == CoreKind::Cube ? int{shape_.cube} : shape_.vector_cores;
  };
  int64_t receivers = per_block(receiver) + (scope == SignalScope::Grid ? per_block(other(receiver)) : 0);
  if (launch_wide) receivers *= shape_.blocks;
  channel.receivers = static_cast<int>(std::min<int64_t>(receivers, std::numeric_limits<int>::max()));
  channel.senders = scope == SignalScope::CubeVector ? per_block(other(receiver)) : channel.receivers;
  return channel;
}

std::vector<int> Signals::set(CoreId sender, SignalScope scope, int id, Stamp arrival) {
  Channel& to =
      channel(sender.block, scope, id, scope == SignalScope::CubeVector ? other(sender.kind) : sender.kind);
  const auto index = static_cast<size_t>(to.sets_by_core[number_of(sender)]++ - to.first_round);
  if (index >= kMostPendingSets) fail("cross-core signal {} is set {} times without a wait", id, index);
  if (index == to.rounds.size()) to.rounds.emplace_back();
  Round& round = to.rounds[index];
  round.arrival.delay_to(arrival);
  return ++round.sets == to.senders ? std::exchange(to.waiting, {}) : std::vector<int>();
}

std::optional<Stamp> Signals::take(CoreId receiver, int core, SignalScope scope, int id) {
  Channel& from = channel(receiver.block, scope, id, receiver.kind);
  int64_t& waits = from.waits_by_core[number_of(receiver)];
  const auto index = static_cast<size_t>(waits - from.first_round);
  if (index >= from.rounds.size() || from.rounds[index].sets < from.senders) {
    if (std::ranges::find(from.waiting, core) == from.waiting.end()) from.waiting.push_back(core);
    return std::nullopt;
  }
  ++waits;
  const Stamp arrival = from.rounds[index].arrival;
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
