#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <tuple>
#include <vector>

#include "models/operand.h"

namespace ptolab {

/// The bytes that lie in both regions.
int64_t common_bytes(const Region& a, const Region& b);

/// A least-recently-used write-back cache that remembers whole strided regions instead of lines, so that
/// an access costs about the same whatever its size. An extent that is partly evicted, or that shares bytes
/// with an older one, holds a fraction of its region, taken as evenly spread.
class ExtentCache {
 public:
  struct Access {
    double missing_bytes = 0;
    double written_back_bytes = 0;
    double arrival = 0;  ///< When the last of the bytes that were found gets there.
  };

  explicit ExtentCache(double capacity) : capacity_(capacity) {}

  /// Makes `region` the most recently used, and adds what that took to `access`. Bytes that a read has to
  /// fetch are there from `arrival`.
  void touch(int32_t buffer, const Region& region, bool write, double arrival, Access& access);
  /// Every fetch has arrived.
  void settle();
  /// Takes up all free room with older data that is never asked for, of which that share has been written.
  void fill(double dirty_share);
  /// Without those of fill().
  double written_bytes() const;
  size_t extents() const { return by_age_.size(); }

 private:
  struct Extent;
  using Handle = std::list<Extent>::iterator;
  /// Buffer, bit width of the distance from first to last byte, first byte. Extents of one width that can
  /// reach an address are thus neighbours.
  using Key = std::tuple<int32_t, int, int64_t>;
  using Index = std::multimap<Key, Handle>;

  struct Extent {
    Region region;
    double held = 0;
    double dirty = 0;
    double arrival = 0;
    Index::iterator place;
  };

  static Key key_of(int32_t buffer, const Region& region);
  bool touch_identical(int32_t buffer, const Region& region, bool write, Access& access);
  void find_nearby(int32_t buffer, const Region& region);
  void insert(int32_t buffer, Extent extent);
  void erase(Handle extent);
  double evict();

  double capacity_;
  double held_ = 0;
  double other_bytes_ = 0, other_dirty_share_ = 0;  ///< Part of `held_`.
  std::list<Extent> by_age_;                        ///< Oldest first.
  Index index_;
  std::vector<Handle> nearby_;
};

}  // namespace ptolab
