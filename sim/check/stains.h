// Where garbage lies in a memory, bit by bit.
#pragma once

#include <map>

#include "sim/check/patches.h"
#include "sim/memory/region_map.h"

namespace ptolab {

/// Calls `visit(begin, end, cell)` for stretches that together are the region.
template <class Cell, class Visit>
void for_each_stretch(RegionMap<Cell>& map, const Region& region, Visit&& visit) {
  for (int64_t i = 0, begin = region.begin; i < region.count; ++i, begin += region.pitch) {
    int64_t start = begin;
    const Cell* open = nullptr;
    map.update({begin, region.run}, false, [&](int64_t at, const Cell& cell) {
      if (open != nullptr) visit(start, at, *open);
      start = at;
      open = &cell;
    });
    visit(start, begin + region.run, *open);
  }
}

/// A memory that starts clean. Its regions are in bytes.
class StainedMemory {
 public:
  StainedMemory() { bits_.use_one_row(); }

  void clean(const Region& region);
  /// Where patches meet, one that is sure prevails.
  void stain(const Lanes& lanes, Patches patches);
  std::vector<Stain> stains_in(const Region& region);

 private:
  void mark(const Region& bits, StainOrigin origin);

  RegionMap<StainOrigin> bits_;
};

/// Gives each different list of stains a number, from 1. The empty list has 0.
class StainTable {
 public:
  int32_t number_of(std::vector<Stain> stains);
  /// Appends what that list has between the two bytes.
  void append_part(int32_t number, int64_t begin, int64_t end, std::vector<Stain>& into) const;

 private:
  std::map<std::vector<Stain>, int32_t> numbers_;
  std::vector<const std::vector<Stain>*> lists_;
};

}  // namespace ptolab
