#include "compiler/passes/memory/packing.h"

#include <algorithm>
#include <cmath>

#include "support/arithmetic.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

constexpr int64_t kUnplaced = -1;

class Packer {
 public:
  explicit Packer(const PackingProblem& problem, bool mind_banks = true)
      : problem_(problem), items_(problem.items), period_(mind_banks ? problem.bank_period : 0) {}

  Addresses pinned_only() const {
    Addresses addresses;
    for (const PackingItem& item : items_) addresses.push_back(item.pinned.value_or(kUnplaced));
    return addresses;
  }

  template <class Key>
  std::vector<int> ordered_by(Key&& key) const {
    std::vector<int> order;
    for (int index = 0; index < std::ssize(items_); ++index)
      if (!items_[index].pinned) order.push_back(index);
    std::ranges::stable_sort(order, {}, [&](int index) { return key(items_[index]); });
    return order;
  }

  bool overlaps(int index, int64_t address, int other, const Addresses& addresses) const {
    const int64_t theirs = addresses[other];
    return theirs != kUnplaced && address < theirs + items_[other].bytes &&
           theirs < address + items_[index].bytes;
  }

  bool is_free(int index, int64_t address, const Addresses& addresses) const {
    spend_work(1 + std::ssize(items_[index].clashes));
    return address >= 0 && std::ranges::none_of(items_[index].clashes, [&](const auto& clash) {
             return overlaps(index, address, clash.other, addresses) &&
                    clash.in_place != address - addresses[clash.other];
           });
  }

  /// Each item goes onto the source that it may overwrite, or else as low as it can.
  Addresses first_fit(const std::vector<int>& order) const {
    Addresses addresses = pinned_only();
    std::vector<std::pair<int64_t, int64_t>> taken;
    for (const int index : order) {
      taken.clear();
      spend_work(1 + std::ssize(items_[index].clashes));
      for (const auto& [other, in_place] : items_[index].clashes) {
        if (addresses[other] == kUnplaced) continue;
        taken.emplace_back(addresses[other], addresses[other] + items_[other].bytes);
        if (in_place && is_free(index, addresses[other] + *in_place, addresses))
          addresses[index] = addresses[other] + *in_place;
      }
      if (addresses[index] != kUnplaced) continue;
      std::sort(taken.begin(), taken.end());
      int64_t address = 0;
      for (const auto& [begin, end] : taken) {
        if (address + items_[index].bytes <= begin) break;
        address = std::max(address, round_up(end, problem_.alignment));
      }
      addresses[index] = address;
    }
    return addresses;
  }

  double cost(int index, int64_t address, const Addresses& addresses) const {
    const PackingItem& item = items_[index];
    double cycles = 0;
    for (const auto& [other, price] : item.aversions)
      cycles += overlaps(index, address, other, addresses) ? price : 0;
    if (period_ == 0) return cycles;
    if (address % (period_ / 2) != 0) cycles += item.misalignment_cycles;
    for (const auto& [other, shift, price] : item.bank_partners)
      if (addresses[other] != kUnplaced &&
          std::abs((address + shift - addresses[other]) % period_) != period_ / 2)
        cycles += price;
    return cycles;
  }

  double total_cost(const Addresses& addresses) const {
    double cycles = 0;
    for (size_t index = 0; index < items_.size(); ++index)
      cycles += cost(static_cast<int>(index), addresses[index], addresses);
    return cycles;
  }

  /// Moves each item in turn to its cheapest free address. Returns false if an unplaced one has none.
  bool settle(const std::vector<int>& order, Addresses& addresses) const {
    for (const int index : order) {
      double best = addresses[index] == kUnplaced ? INFINITY : cost(index, addresses[index], addresses);
      if (best == 0) continue;
      for (const int64_t address : candidates(index, addresses)) {
        if (best == 0) break;
        if (address + items_[index].bytes > problem_.capacity || !is_free(index, address, addresses))
          continue;
        if (const double cycles = cost(index, address, addresses); cycles < best) {
          best = cycles;
          addresses[index] = address;
        }
      }
      if (addresses[index] == kUnplaced) return false;
    }
    return true;
  }

 private:
  /// The addresses at which the item starts or stops overlapping a neighbour, lowest first.
  std::vector<int64_t> candidates(int index, const Addresses& addresses) const {
    const PackingItem& item = items_[index];
    std::vector<int64_t> found;
    const auto from = [&](int64_t low) {
      found.push_back(round_up(low, problem_.alignment));
      if (const int64_t half = period_ / 2; half != 0) {
        found.push_back(round_up(low, half));
        if (!item.bank_partners.empty()) found.push_back(round_up(low, half) + half);
      }
    };
    from(0);
    for (const auto& [other, in_place] : item.clashes) {
      if (addresses[other] == kUnplaced) continue;
      from(addresses[other] + items_[other].bytes);
      if (in_place) found.push_back(addresses[other] + *in_place);
    }
    for (const auto& [other, price] : item.aversions)
      if (addresses[other] != kUnplaced) from(addresses[other] + items_[other].bytes);
    std::sort(found.begin(), found.end());
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  const PackingProblem& problem_;
  const std::vector<PackingItem>& items_;
  int64_t period_;
};

}  // namespace

int64_t peak_of(const PackingProblem& problem, const Addresses& addresses) {
  int64_t peak = 0;
  for (size_t i = 0; i < addresses.size(); ++i)
    if (!problem.items[i].pinned) peak = std::max(peak, addresses[i] + problem.items[i].bytes);
  return peak;
}

Addresses pack_tightly(const PackingProblem& problem) {
  const Packer packer(problem);
  Addresses best = packer.first_fit(packer.ordered_by([](const PackingItem& item) { return -item.bytes; }));
  const auto attempt = [&](auto&& key) {
    Addresses addresses = packer.first_fit(packer.ordered_by(key));
    if (peak_of(problem, addresses) < peak_of(problem, best)) best = std::move(addresses);
  };
  attempt([](const PackingItem& item) { return item.first; });
  attempt([](const PackingItem& item) { return item.first - item.last; });
  // A tight fit is worth a search: the same orders, disturbed.
  constexpr uint64_t kMostAttempts = 32;
  for (uint64_t seed = 0; seed < kMostAttempts && peak_of(problem, best) > problem.capacity; ++seed) {
    attempt([&](const PackingItem& item) {
      const uint64_t noise = mix_bits(seed << 32 | static_cast<uint64_t>(&item - problem.items.data()));
      return -item.bytes * static_cast<int64_t>(1 + noise % 8) *
             (seed % 2 == 0 ? 1 : item.last - item.first + 1);
    });
  }
  return best;
}

Addresses pack_loosely(const PackingProblem& problem, const Addresses& fitting) {
  const Packer packer(problem);
  const std::vector<int> in_time = packer.ordered_by([](const PackingItem& item) { return item.first; });
  Addresses best = fitting;
  const auto improve = [&](Addresses addresses) {
    for (int pass = 0; pass < 2; ++pass)
      if (!packer.settle(in_time, addresses)) return;
    if (packer.total_cost(addresses) <= packer.total_cost(best)) best = std::move(addresses);
  };
  improve(packer.pinned_only());
  // Padding against bank conflicts can take the room that the last tile needed.
  if (packer.total_cost(best) > 0 && problem.bank_period != 0) {
    Addresses unpadded = packer.pinned_only();
    if (Packer(problem, false).settle(in_time, unpadded)) improve(std::move(unpadded));
  }
  // Starting afresh can strand a large tile; starting from a fit cannot.
  if (packer.total_cost(best) > 0) improve(fitting);
  return best;
}

}  // namespace ptolab
