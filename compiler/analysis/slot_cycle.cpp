#include "compiler/analysis/slot_cycle.h"

#include <algorithm>

namespace ptolab {
namespace {

constexpr size_t kLongestPeriod = 16;
/// Every subset of this many arguments is tried. Of more, only the whole and each alone.
constexpr size_t kFewArguments = 6;

std::optional<SlotCycle> cycle_of(const LoopStates& states, std::vector<size_t> arguments) {
  using Key = std::vector<int64_t>;
  std::vector<Key> keys;
  for (const Residues& head : states.heads) {
    Key& key = keys.emplace_back();
    for (const size_t argument : arguments) key.push_back(head[argument].value);
  }
  std::map<Key, Key> successors;
  for (size_t head = 0; head < keys.size(); ++head)
    for (const size_t next : states.next[head])
      if (successors.try_emplace(keys[head], keys[next]).first->second != keys[next]) return std::nullopt;

  std::map<Key, size_t> phases;
  Key key = keys[0];
  while (phases.emplace(key, phases.size()).second) {
    if (!successors.contains(key)) return std::nullopt;
    key = successors.at(key);
  }
  if (key != keys[0] || phases.size() > kLongestPeriod) return std::nullopt;
  SlotCycle cycle{std::move(arguments), phases.size()};
  for (const Key& each : keys) {
    if (!phases.contains(each)) return std::nullopt;
    if (cycle.phases.size() < states.entries) cycle.entry_phases.insert(phases.at(each));
    cycle.phases.push_back(phases.at(each));
  }
  return cycle;
}

/// Those that change, and whose states a test at run time can tell apart.
std::vector<size_t> changing_arguments(const LoopStates& states) {
  std::vector<size_t> changing;
  for (size_t i = 0; i < states.heads[0].size(); ++i) {
    const Residue& first = states.heads[0][i];
    if (std::ranges::all_of(states.heads,
                            [&](const Residues& head) { return head[i].modulus == first.modulus; }) &&
        std::ranges::any_of(states.heads, [&](const Residues& head) { return head[i].value != first.value; }))
      changing.push_back(i);
  }
  return changing;
}

}  // namespace

SlotCycle no_cycle(const LoopStates& states) { return {.phases = std::vector<size_t>(states.heads.size())}; }

SlotCycle find_cycle(const LoopStates& states, bool one_entry) {
  SlotCycle best = no_cycle(states);
  const auto merit = [](const SlotCycle& cycle) {
    return std::tuple(cycle.arguments.size(), cycle.period, -std::ssize(cycle.entry_phases));
  };
  const auto consider = [&](std::vector<size_t> arguments) {
    const std::optional<SlotCycle> cycle = cycle_of(states, std::move(arguments));
    if (cycle && (!one_entry || cycle->entry_phases.size() == 1) && merit(*cycle) > merit(best))
      best = *cycle;
  };
  const std::vector<size_t> changing = changing_arguments(states);
  if (changing.size() > kFewArguments) {
    consider(changing);
    for (const size_t argument : changing) consider({argument});
    return best;
  }
  for (unsigned subset = 1; subset < 1U << changing.size(); ++subset) {
    std::vector<size_t> arguments;
    for (size_t i = 0; i < changing.size(); ++i)
      if ((subset >> i & 1) != 0) arguments.push_back(changing[i]);
    consider(std::move(arguments));
  }
  return best;
}

}  // namespace ptolab
