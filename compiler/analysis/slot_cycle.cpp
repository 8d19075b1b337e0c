#include "compiler/analysis/slot_cycle.h"

#include <algorithm>
#include <numeric>

namespace ptolab {
namespace {

/// Of all cycles of a loop together.
constexpr size_t kMostPhases = 16;
/// Every subset of this many arguments is tried. Of more, only the whole and each alone.
constexpr size_t kFewArguments = 6;

/// None unless every head lies on one.
std::vector<SlotCycle> cycles_of(const LoopStates& states, const std::vector<size_t>& arguments) {
  using Key = std::vector<int64_t>;
  std::vector<Key> keys;
  for (const Residues& head : states.heads) {
    Key& key = keys.emplace_back();
    for (const size_t argument : arguments) key.push_back(head[argument].value);
  }
  std::map<Key, Key> successors;
  for (size_t head = 0; head < keys.size(); ++head)
    for (const size_t next : states.next[head])
      if (successors.try_emplace(keys[head], keys[next]).first->second != keys[next]) return {};

  std::vector<SlotCycle> cycles;
  std::map<Key, std::pair<size_t, size_t>> places;
  for (size_t head = 0; head < keys.size(); ++head) {
    if (!places.contains(keys[head])) {
      SlotCycle& cycle = cycles.emplace_back(SlotCycle{arguments});
      Key key = keys[head];
      for (; places.try_emplace(key, cycles.size() - 1, cycle.period()).second; key = successors.at(key)) {
        if (!successors.contains(key) || places.size() > kMostPhases) return {};
        cycle.phases.emplace_back();
      }
      if (key != keys[head]) return {};
    }
    const auto [cycle, phase] = places.at(keys[head]);
    cycles[cycle].phases[phase].push_back(head);
    if (head < states.entries) cycles[cycle].entry_phases.insert(phase);
  }
  return cycles;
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

SlotCycle no_cycle(const LoopStates& states) {
  std::vector<size_t> heads(states.heads.size());
  std::iota(heads.begin(), heads.end(), 0);
  return {.phases = {heads}};
}

std::vector<SlotCycle> find_cycles(const LoopStates& states, bool one_entry) {
  std::vector<SlotCycle> best{no_cycle(states)};
  const auto merit = [](const std::vector<SlotCycle>& cycles) {
    const SlotCycle& first = cycles[0];
    return std::tuple(first.arguments.size(), -std::ssize(cycles), first.period(),
                      -std::ssize(first.entry_phases));
  };
  const auto consider = [&](const std::vector<size_t>& arguments) {
    std::vector<SlotCycle> cycles = cycles_of(states, arguments);
    if (cycles.empty() || cycles[0].period() == 1) return;
    if (one_entry && (cycles.size() > 1 || cycles[0].entry_phases.size() > 1)) return;
    if (merit(cycles) > merit(best)) best = std::move(cycles);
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
    consider(arguments);
  }
  return best;
}

}  // namespace ptolab
