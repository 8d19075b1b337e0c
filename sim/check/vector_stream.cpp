#include "sim/check/vector_stream.h"

#include <algorithm>

#include "sim/check/spans.h"

namespace ptolab {
namespace {

constexpr int64_t kRepeatBytes = 256;

constexpr std::string_view kByDistance =
    "only timing keeps them apart, since 16 repeats or more pass between the two accesses";
constexpr std::string_view kByLibrary =
    "only a barrier within one of the library's calls keeps them apart, and no document promises it";

/// How many of the region's bytes lie below an address.
int64_t bytes_below(const Region& region, int64_t address) {
  const int64_t offset = std::clamp(address, region.begin, region.end()) - region.begin;
  return region.count == 1 ? offset
                           : offset / region.pitch * region.run + std::min(offset % region.pitch, region.run);
}

}  // namespace

bool VectorStream::Entry::streams(const TileRef& tile) const {
  if (tile.layout.boxed()) return false;
  if (cost_class == CostClass::RowReduce || cost_class == CostClass::ColReduce) return tile == tiles[1];
  return ((cost_class >= CostClass::Move && cost_class <= CostClass::ColExpand) ||
          cost_class == CostClass::Select) &&
         tile.rows == tiles[0].rows && tile.cols == tiles[0].cols;
}

int64_t VectorStream::Entry::repeats() const {
  const auto bytes = [](const TileRef& tile) {
    return int64_t{tile.rows} * tile.cols * size_of(tile.element);
  };
  // A gather's table is not read whole.
  const int64_t most = std::max(bytes(tiles[0]), streams(tiles[1]) ? bytes(tiles[1]) : 0);
  return (most + kRepeatBytes - 1) / kRepeatBytes;
}

// npu/a2a3/TRowReduceOps.hpp, TColReduceOps.hpp and TColSum.hpp
bool VectorStream::Entry::ends_with_barrier() const {
  return cost_class == CostClass::RowReduce || (cost_class == CostClass::ColReduce && tiles[1].rows > 1);
}

// TRowExpandBinOp.hpp spreads a column over blocks first, and TSel.hpp and TSels.hpp set a mask.
bool VectorStream::Entry::has_barrier() const {
  return ends_with_barrier() || cost_class == CostClass::Select ||
         (cost_class == CostClass::RowBroadcast &&
          (tiles[1].layout.column_major || tiles[2].layout.column_major));
}

bool VectorStream::Entry::has_barrier_ahead_of(const Region& region) const {
  const auto is_early = [&](const TileRef& tile) {
    return !tile.empty() && spans_meet(tile.region(), region);
  };
  return has_barrier() && !ends_with_barrier() && !is_early(scratch) &&
         std::ranges::none_of(
             tiles, [&](const TileRef& tile) { return tile.layout.column_major && is_early(tile); });
}

void VectorStream::add(const Work& work, uint32_t time) {
  if (is_idle(work)) return;
  Entry& entry = entries_[count_++ % entries_.size()];
  entry = {time, work.cost_class, {work.destination}, work.scratch};
  std::copy_n(work.sources.begin(), work.source_count, entry.tiles.begin() + 1);
}

/// The least that the two ops stream between their accesses to one byte of `region`.
int64_t VectorStream::bytes_between(const Entry& earlier, const Entry& later, const Region& region) {
  const auto touches = [&](const TileRef& tile) {
    return !tile.empty() && spans_meet(tile.region(), region);
  };
  const auto is_it = [&](const TileRef& tile) { return touches(tile) && tile.region() == region; };
  const bool in_step = !is_it(later.scratch) && std::ranges::any_of(later.tiles, is_it) &&
                       std::ranges::none_of(later.tiles, [&](const TileRef& tile) {
                         return is_it(tile) && !later.streams(tile);
                       });
  if (touches(earlier.scratch) || std::ranges::none_of(earlier.tiles, touches)) return 0;
  int64_t least = INT64_MAX;
  for (const TileRef& tile : earlier.tiles) {
    if (!touches(tile)) continue;
    const Region first = tile.region();
    for (const int64_t address : {std::max(first.begin, region.begin), std::min(first.end(), region.end())})
      least = std::min(least, (earlier.streams(tile) ? first.bytes() - bytes_below(first, address) : 0) +
                                  (in_step ? bytes_below(region, address) : 0));
  }
  return least;
}

std::string_view VectorStream::safeguard(uint32_t earlier, const Region& region) const {
  if (count_ == 0) return {};
  int64_t repeats = 0;
  bool has_barrier = back(0).has_barrier_ahead_of(region);
  for (size_t steps = 1; steps < std::min(count_, entries_.size()); ++steps) {
    const Entry& entry = back(steps);
    const bool is_it = entry.time <= earlier;
    repeats += is_it ? bytes_between(entry, back(0), region) / kRepeatBytes : entry.repeats();
    if (repeats >= static_cast<int64_t>(kSafeRepeats)) return kByDistance;
    has_barrier = has_barrier || (is_it ? entry.ends_with_barrier() : entry.has_barrier());
    if (is_it) break;
  }
  return has_barrier ? kByLibrary : std::string_view();
}

}  // namespace ptolab
