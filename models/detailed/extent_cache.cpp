#include "models/detailed/extent_cache.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

namespace ptolab {
namespace {

/// Adjoining extents are joined up to this share of the capacity, which bounds their number for small tiles.
constexpr double kJoinedShare = 1.0 / 4096;
/// Extents beyond this many are evicted whatever they hold, so that scattered tiny rows cannot fill memory.
constexpr size_t kMostExtents = 1 << 17;
/// Neighbours examined for one access; more are taken as absent, so that no pattern takes quadratic time.
constexpr size_t kMostNearby = 2048;

int64_t bytes_below(const Region& region, int64_t address) {
  const int64_t distance = address - region.begin;
  if (distance <= 0) return 0;
  if (address >= region.end()) return region.bytes();
  if (region.count == 1) return distance;
  return distance / region.pitch * region.run + std::min(distance % region.pitch, region.run);
}

int64_t common_length(int64_t a_begin, int64_t a_length, int64_t b_begin, int64_t b_length) {
  return std::max<int64_t>(0, std::min(a_begin + a_length, b_begin + b_length) - std::max(a_begin, b_begin));
}

/// The one region that is `first` followed by `second`, to the right or below.
std::optional<Region> joined(const Region& first, const Region& second) {
  if (first.pitch != second.pitch) return std::nullopt;
  if (first.count == second.count && first.begin + first.run == second.begin)
    return Region::strided(first.begin, first.run + second.run, first.pitch, first.count);
  if (first.count > 1 && first.run == second.run && first.begin + first.pitch * first.count == second.begin)
    return Region{first.begin, first.run, first.pitch, first.count + second.count};
  return std::nullopt;
}

}  // namespace

int64_t common_bytes(const Region& a, const Region& b) {
  if (a.begin >= b.end() || b.begin >= a.end()) return 0;
  if (a.count > 1 && b.count > 1 && a.pitch == b.pitch) {
    if (b.begin < a.begin) return common_bytes(b, a);
    // A row of b can meet the row of a in which it starts, and the next one.
    const int64_t row = (b.begin - a.begin) / a.pitch;
    const int64_t column = (b.begin - a.begin) % a.pitch;
    return common_length(0, a.count, row, b.count) * common_length(0, a.run, column, b.run) +
           common_length(0, a.count, row + 1, b.count) * common_length(0, a.run, column - a.pitch, b.run);
  }
  if (b.count < a.count) return common_bytes(b, a);
  int64_t common = 0;
  for (int64_t i = 0, begin = a.begin; i < a.count; ++i, begin += a.pitch)
    common += bytes_below(b, begin + a.run) - bytes_below(b, begin);
  return common;
}

ExtentCache::Key ExtentCache::key_of(int32_t buffer, const Region& region) {
  return {buffer, std::bit_width(static_cast<uint64_t>(region.end() - region.begin)), region.begin};
}

void ExtentCache::touch(int32_t buffer, const Region& region, bool write, double arrival, Access& access) {
  if (region.empty() || touch_identical(buffer, region, write, access)) return;

  // The new extent takes over those inside it, and leaves the others their share of the region.
  Extent fresh{region};
  double found = 0;
  find_nearby(buffer, region);
  std::erase_if(nearby_, [&](Handle old) {
    const int64_t common = common_bytes(old->region, region);
    if (common == 0) return false;
    const double share = old->held * static_cast<double>(common) / static_cast<double>(old->region.bytes());
    found += share;
    access.arrival = std::max(access.arrival, old->arrival);
    if (common == old->region.bytes()) {
      fresh.held += old->held;
      fresh.dirty += old->dirty;
      fresh.arrival = std::max(fresh.arrival, old->arrival);
      erase(old);
    } else {
      if (write) old->dirty = std::min(old->held, old->dirty + share);
      by_age_.splice(by_age_.end(), by_age_, old);
    }
    return true;
  });

  const double missing = std::max(0.0, static_cast<double>(region.bytes()) - found);
  access.missing_bytes += missing;
  fresh.held += missing;
  if (write) fresh.dirty = fresh.held;
  if (!write && missing > 0) fresh.arrival = std::max(fresh.arrival, arrival);
  if (fresh.held > 0) insert(buffer, fresh);
  access.written_back_bytes += evict();
}

bool ExtentCache::touch_identical(int32_t buffer, const Region& region, bool write, Access& access) {
  const auto found = index_.find(key_of(buffer, region));
  if (found == index_.end()) return false;
  const Handle extent = found->second;
  if (extent->region != region || extent->held < static_cast<double>(region.bytes())) return false;
  if (write) extent->dirty = extent->held;
  access.arrival = std::max(access.arrival, extent->arrival);
  by_age_.splice(by_age_.end(), by_age_, extent);
  return true;
}

void ExtentCache::find_nearby(int32_t buffer, const Region& region) {
  nearby_.clear();
  constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  auto at = index_.lower_bound({buffer, 0, kLowest});
  while (at != index_.end() && std::get<0>(at->first) == buffer) {
    const int width = std::get<1>(at->first);
    const Key last{buffer, width, region.end()};
    at = index_.lower_bound(
        {buffer, width, region.begin - (int64_t{1} << std::min(width, 62)) - region.pitch});
    for (; at != index_.end() && at->first < last && nearby_.size() < kMostNearby; ++at)
      nearby_.push_back(at->second);
    at = index_.lower_bound({buffer, width + 1, kLowest});
  }
}

void ExtentCache::insert(int32_t buffer, Extent extent) {
  const auto is_whole = [](const Extent& e) { return e.held == static_cast<double>(e.region.bytes()); };
  for (const Handle old : nearby_) {
    if (old->held + extent.held > capacity_ * kJoinedShare || (old->dirty > 0) != (extent.dirty > 0))
      continue;
    const std::optional<Region> both = joined(old->region, extent.region);
    if (!both || !is_whole(*old) || !is_whole(extent)) continue;
    extent = {*both, old->held + extent.held, old->dirty + extent.dirty,
              std::max(old->arrival, extent.arrival)};
    erase(old);
    break;
  }
  held_ += extent.held;
  const auto handle = by_age_.insert(by_age_.end(), extent);
  handle->place = index_.emplace(key_of(buffer, extent.region), handle);
}

void ExtentCache::erase(Handle extent) {
  held_ -= extent->held;
  index_.erase(extent->place);
  by_age_.erase(extent);
}

double ExtentCache::evict() {
  const double others = std::clamp(held_ - capacity_, 0.0, other_bytes_);
  other_bytes_ -= others;
  held_ = other_bytes_ > 0 ? std::min(held_, capacity_) : held_ - others;
  double written_back = others * other_dirty_share_;
  while (!by_age_.empty() && (held_ > capacity_ || by_age_.size() > kMostExtents)) {
    Extent& oldest = by_age_.front();
    const double excess = held_ - capacity_;
    if (excess > 0 && excess < oldest.held) {
      const double dirty = oldest.dirty * excess / oldest.held;
      oldest.dirty -= dirty;
      oldest.held -= excess;
      held_ = capacity_;
      written_back += dirty;
    } else {
      written_back += oldest.dirty;
      erase(by_age_.begin());
    }
  }
  return written_back;
}

void ExtentCache::fill(double dirty_share) {
  other_bytes_ += capacity_ - held_;
  other_dirty_share_ = dirty_share;
  held_ = capacity_;
}

double ExtentCache::written_bytes() const {
  double bytes = 0;
  for (const Extent& extent : by_age_) bytes += extent.dirty;
  return bytes;
}

void ExtentCache::settle() {
  for (Extent& extent : by_age_) extent.arrival = 0;
}

}  // namespace ptolab
