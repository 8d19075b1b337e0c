// Choosing addresses in one memory. Knows sizes, clashes and preferences, but no IR.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace ptolab {

struct PackingItem {
  /// It may not overlap `other`, except by lying exactly `in_place` bytes above it.
  struct Clash {
    int other;
    std::optional<int64_t> in_place;
  };
  /// Overlapping `other` is expected to cost this many cycles.
  struct Aversion {
    int other;
    double cycles;
  };
  /// It is read together with `other`, and the two reads conflict unless (its address + `shift` - the
  /// other's address) is half of the bank period, modulo that period.
  struct BankPartner {
    int other;
    int64_t shift;
    double cycles;
  };

  int64_t bytes = 0;
  int first = 0;
  int last = 0;
  std::optional<int64_t> pinned;
  std::vector<Clash> clashes;
  std::vector<Aversion> aversions;
  std::vector<BankPartner> bank_partners;
  /// The cost of not starting on half a bank period, where its reads and writes would meet other tiles'.
  double misalignment_cycles = 0;
};

struct PackingProblem {
  std::vector<PackingItem> items;  ///< Each relation stands in both of its items.
  int64_t capacity = 0;
  int64_t alignment = 1;
  int64_t bank_period = 0;  ///< 0 if banks do not matter.
};

using Addresses = std::vector<int64_t>;

int64_t peak_of(const PackingProblem& problem, const Addresses& addresses);

/// The lowest peak that several greedy orders find, which may exceed the capacity.
Addresses pack_tightly(const PackingProblem& problem);

/// Addresses within the capacity with few aversions and bank conflicts. `fitting` is one solution that fits.
Addresses pack_loosely(const PackingProblem& problem, const Addresses& fitting);

}  // namespace ptolab
