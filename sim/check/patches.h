// Garbage as ranges of a memory's bits, and as rectangles of a tile's lanes.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "models/operand.h"

namespace ptolab {

inline constexpr int kByteBits = 8;

/// Where garbage came from.
struct StainOrigin {
  int32_t cause = 0;     ///< From 1; 0 stands for no garbage.
  bool is_sure = false;  ///< Otherwise the lanes may be harmless, and it earns only a warning.
  auto operator<=>(const StainOrigin&) const = default;
};

/// The bits from `begin` up to `end` of a memory.
struct Stain {
  int64_t begin = 0;
  int64_t end = 0;
  StainOrigin origin;
  auto operator<=>(const Stain&) const = default;
};

/// The lanes from (`top`, `left`) up to (`bottom`, `right`).
struct Patch {
  StainOrigin origin;
  int64_t top = 0;
  int64_t bottom = 0;
  int64_t left = 0;
  int64_t right = 0;
  auto operator<=>(const Patch&) const = default;
};
using Patches = std::vector<Patch>;

inline Patch transposed(const Patch& patch) {
  return {patch.origin, patch.left, patch.right, patch.top, patch.bottom};
}

/// What an op touches of a tile, with each row cut into lanes. A lane is an element, or a part of one.
struct Lanes {
  TileRef tile;
  int bits = kByteBits * size_of(tile.element);

  int64_t rows() const { return tile.rows; }
  int64_t cols() const { return int64_t{tile.cols} * kByteBits * size_of(tile.element) / bits; }
  Patch all(StainOrigin origin) const { return {origin, 0, rows(), 0, cols()}; }
};

/// Adds a stain that lies behind all of `stains`.
void append(std::vector<Stain>& stains, const Stain& stain);

/// Whether the stains, which lie within the region, leave none of it out.
bool cover(std::span<const Stain> stains, const Region& region);

/// The lanes that have a stained bit. The stains are in order, and lie within the tile's region.
Patches patches_in(const Lanes& lanes, std::span<const Stain> stains);

/// Calls `visit` with regions, counted in bits, that together are the patch.
void for_each_bit_region(const Lanes& lanes, const Patch& patch,
                         const std::function<void(const Region&)>& visit);

/// The parts of the tile's boxes that lie outside what the op touches.
std::vector<TileRef> rest_of_boxes(const TileRef& tile);

}  // namespace ptolab
