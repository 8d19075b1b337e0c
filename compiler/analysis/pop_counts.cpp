#include "compiler/analysis/pop_counts.h"

#include <numeric>
#include <set>

namespace ptolab {

PopCounts::PopCounts(const FifoTable& fifos, Timeline& timeline)
    : fifos_(fifos), scalars_(timeline.scalars), scopes_(timeline.scopes) {}

Linear PopCounts::count(int channel) {
  Count& count = counts_[channel];
  Linear before = total(count);
  ++count.unskipped.constant;
  return before;
}

int64_t PopCounts::since(const RingSlot& slot) {
  return scalars_.range(scalars_.add(total(counts_[slot.channel]), slot.position, -1)).high;
}

void PopCounts::forget(const Op& initialiser, int loop) {
  Fifo fifo = fifo_set_up_by(initialiser);
  for (const CoreKind consumer : {CoreKind::Cube, CoreKind::Vector}) {
    fifo.consumer = consumer;
    counts_[fifo.channel()] = {multiple_of(1, loop)};
  }
}

Linear PopCounts::multiple_of(int64_t granule, int loop) {
  if (granule == 0) return {};
  const Linear symbol = scalars_.unknown({}, loop);
  scalars_.set_granule(symbol, granule);
  return symbol;
}

void PopCounts::through_loop(int loop, const Visit& body) {
  if (fifos_.initialisers().empty()) return body();
  std::set<int> channels;
  walk(scopes_[loop].op->regions[0], [&](const Op& op) {
    if (op.code() == OpCode::Pop) channels.insert(fifos_.of(op).channel());
  });
  Counts outside = counts_;
  std::map<int, std::pair<Linear, Linear>> heads;  // The count there, and the earlier iterations' part of it.
  for (auto& [channel, count] : counts_) count = {total(count)};
  for (const int channel : channels) {
    const Linear earlier = multiple_of(1, loop);
    Linear& count = counts_[channel].unskipped;
    count = scalars_.add(count, earlier);
    heads[channel] = {count, earlier};
  }
  body();
  const Scope& scope = scopes_[loop];
  for (const auto& [channel, head] : heads) {
    const Count& end = counts_[channel];
    const Linear step = scalars_.add(end.unskipped, head.first, -1);
    const int64_t granule = scalars_.granule_of(step);
    scalars_.set_granule(head.second, scopes_[loop].pops[channel] = granule);
    const bool is_known =
        step.is_constant() && end.skipped.is_constant() && scope.trips.low == scope.trips.high;
    Linear& count = outside[channel].unskipped;
    count = is_known ? scalars_.add(count, step, scope.trips.low)
                     : scalars_.add(count, multiple_of(std::gcd(granule, scalars_.granule_of(end.skipped)),
                                                       scopes_[scope.parent].loop));
  }
  counts_ = std::move(outside);
}

bool PopCounts::is_at_most(const Linear& x, const Linear& y) {
  return scalars_.range(scalars_.add(y, x, -1)).low >= 0;
}

/// The index that the branch compares with its loop's upper bound, if failing that test ends the loop.
std::optional<Linear> PopCounts::index_guarded_by(const Op& branch, int loop) {
  const Op* test = scalars_.comparison_behind(branch.operands[0]);
  const Op* around = scopes_[loop].op;
  if (test == nullptr || around == nullptr || around->code() != OpCode::For ||
      static_cast<Predicate>(test->immediates[0]) != Predicate::Slt ||
      test->operands[1] != around->operands[1] || any_op(branch.regions[1], uses_fifo))
    return {};
  const Linear next =
      scalars_.add(scalars_.of(around->regions[0].arguments[0]), scalars_.of(around->operands[2]));
  const Linear& index = scalars_.of(test->operands[0]);
  return is_at_most(index, next) ? std::optional(index) : std::nullopt;
}

void PopCounts::through_branch(const Op& branch, int loop, const Visit& first_side,
                               const Visit& second_side) {
  const std::optional<Linear> index = counts_.empty() ? std::nullopt : index_guarded_by(branch, loop);
  const auto guards = [&](const Count& count) {
    return index && (!count.last_index || is_at_most(*count.last_index, *index));
  };
  const Counts before = counts_;
  for (auto& [channel, count] : counts_)
    if (guards(count)) count = {count.unskipped};
  first_side();
  Counts first = std::exchange(counts_, before);
  second_side();
  for (auto& [channel, count] : counts_) {
    const Count& taken = first[channel];
    if (taken.unskipped == count.unskipped && (guards(count) || taken.skipped == count.skipped)) continue;
    const int64_t granule = scalars_.granule_of(scalars_.add(total(taken), total(count), -1));
    if (!guards(count) || (taken.last_index && !is_at_most(*index, *taken.last_index)))
      count = {scalars_.add(total(count), multiple_of(granule, loop))};
    else
      count = {taken.unskipped, multiple_of(std::gcd(granule, scalars_.granule_of(taken.skipped)), loop),
               taken.last_index ? taken.last_index : index};
  }
}

}  // namespace ptolab
