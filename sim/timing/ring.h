#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace ptolab {

/// The latest items of a sequence, by their number in it. They never move.
template <class T>
class Ring {
 public:
  /// Makes room for at least `count` items. Call it once, before any is stored.
  void reserve(size_t count) {
    items_.resize(std::bit_ceil(count));
    mask_ = items_.size() - 1;
  }
  size_t size() const { return items_.size(); }
  T& operator[](uint64_t number) { return items_[number & mask_]; }
  const T& operator[](uint64_t number) const { return items_[number & mask_]; }
  auto begin() { return items_.begin(); }
  auto end() { return items_.end(); }

 private:
  std::vector<T> items_;
  uint64_t mask_ = 0;
};

}  // namespace ptolab
