#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>

namespace ptolab {

/// A value for every non-negative position, stored once for each stretch of equal ones.
template <class T>
class ExtentMap {
 public:
  ExtentMap() = default;
  ExtentMap(const ExtentMap& other) : stretches_(other.stretches_) {}
  ExtentMap& operator=(const ExtentMap&) = delete;

  /// Calls `visit(first position, value)` for each stretch in [begin, end), splitting those at the edges.
  template <class Visit>
  void update(int64_t begin, int64_t end, Visit&& visit) {
    // A loop touches the same few tiles again and again, so most searches can be skipped.
    Entry*& recent = recent_[static_cast<uint64_t>(begin) * 0x9E3779B97F4A7C15 >> (64 - kRecentBits)];
    if (recent == nullptr || recent->first != begin) {
      recent = &*std::prev(stretches_.upper_bound(begin));
      if (recent->first < begin) recent = split(*recent, begin);
    }
    for (Entry* entry = recent;; entry = next_of(*entry)) {
      if (entry->second.end > end) split(*entry, end);
      visit(entry->first, entry->second.value);
      if (entry->second.end == end) return;
    }
  }

  /// Makes one stretch of [begin, end), which update() has visited and left all equal.
  void join(int64_t begin, int64_t end) {
    const auto first = stretches_.find(begin);
    stretches_.erase(std::next(first), stretches_.lower_bound(end));
    first->second.end = end;
    first->second.next = nullptr;
    recent_.fill(nullptr);
  }

 private:
  struct Stretch;
  using Entry = std::pair<const int64_t, Stretch>;
  struct Stretch {
    Stretch(int64_t past_last, T initial) : end(past_last), value(std::move(initial)) {}
    Stretch(const Stretch& other) : end(other.end), value(other.value) {}

    int64_t end;
    T value;
    Entry* next = nullptr;  ///< Found when first needed.
  };
  static constexpr int kRecentBits = 5;

  Entry* next_of(Entry& entry) {
    if (entry.second.next == nullptr) entry.second.next = &*stretches_.find(entry.second.end);
    return entry.second.next;
  }

  /// Returns the part from `at` on.
  Entry* split(Entry& entry, int64_t at) {
    Entry* rest = &*stretches_.emplace(at, entry.second).first;
    entry.second.end = at;
    return entry.second.next = rest;
  }

  std::map<int64_t, Stretch> stretches_{{0, Stretch(std::numeric_limits<int64_t>::max(), T{})}};
  std::array<Entry*, 1 << kRecentBits> recent_{};
};

}  // namespace ptolab
