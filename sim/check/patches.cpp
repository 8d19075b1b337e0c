#include "sim/check/patches.h"

#include "sim/memory/matrix.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// Whether the tile has longer runs of bytes once it is transposed.
bool is_better_transposed(const Lanes& lanes) {
  return runs_down_columns(lanes.tile) && lanes.bits == kByteBits * size_of(lanes.tile.element);
}

/// Calls `visit(column, first lane, lane past the last)` for each strip of columns whose rows are contiguous.
template <class Visit>
void for_each_strip(const Lanes& lanes, Visit&& visit) {
  const TileRef& tile = lanes.tile;
  const int64_t per_element = kByteBits * size_of(tile.element) / lanes.bits;
  const int64_t width = runs_down_columns(tile) ? 1 : tile.layout.boxed() ? tile.layout.box_cols : INT32_MAX;
  for (int64_t j = 0; j < tile.cols;) {
    const int64_t end = std::min<int64_t>(tile.cols, j + width - (tile.col + j) % width);
    visit(j, j * per_element, end * per_element);
    j = end;
  }
}

}  // namespace

void append(std::vector<Stain>& stains, const Stain& stain) {
  if (!stains.empty() && stains.back().end == stain.begin && stains.back().origin == stain.origin)
    stains.back().end = stain.end;
  else
    stains.push_back(stain);
}

bool cover(std::span<const Stain> stains, const Region& region) {
  int64_t bits = 0;
  for (const Stain& stain : stains) bits += stain.end - stain.begin;
  return bits == region.bytes() * kByteBits;
}

Patches patches_in(const Lanes& lanes, std::span<const Stain> stains) {
  if (stains.empty()) return {};
  const auto like_first = [&](const Stain& stain) { return stain.origin == stains[0].origin; };
  if (cover(stains, lanes.tile.region()) && std::ranges::all_of(stains, like_first))
    return {lanes.all(stains[0].origin)};
  if (is_better_transposed(lanes)) {
    Patches patches = patches_in({transposed(lanes.tile)}, stains);
    for (Patch& patch : patches) patch = transposed(patch);
    return patches;
  }
  Patches patches;
  std::vector<size_t> above;  // The patches that reach the previous row, from left to right.
  std::vector<size_t> here;
  for_each_strip(lanes, [&](int64_t column, int64_t first, int64_t last) {
    above.clear();
    for (int64_t i = 0; i < lanes.rows(); ++i) {
      const int64_t begin = lanes.tile.address_of(i, column) * kByteBits;
      const int64_t end = begin + (last - first) * lanes.bits;
      auto upper = above.begin();
      for (auto stain = std::ranges::upper_bound(stains, begin, {}, &Stain::end);
           stain != stains.end() && stain->begin < end; ++stain) {
        const int64_t left = first + (std::max(stain->begin, begin) - begin) / lanes.bits;
        const int64_t right = first + ceil_div(std::min(stain->end, end) - begin, lanes.bits);
        while (upper != above.end() && patches[*upper].left < left) ++upper;
        if (upper != above.end() &&
            patches[*upper] == Patch{stain->origin, patches[*upper].top, i, left, right}) {
          ++patches[here.emplace_back(*upper)].bottom;
        } else {
          here.push_back(patches.size());
          patches.push_back({stain->origin, i, i + 1, left, right});
        }
      }
      above.swap(here);
      here.clear();
    }
  });
  return patches;
}

void for_each_bit_region(const Lanes& lanes, const Patch& patch,
                         const std::function<void(const Region&)>& visit) {
  if (is_better_transposed(lanes))
    return for_each_bit_region({transposed(lanes.tile)}, transposed(patch), visit);
  const TileRef& tile = lanes.tile;
  // Rows are evenly spaced within a box, and throughout if the boxes of a strip follow each other.
  const bool is_even = !tile.layout.boxed() || (tile.layout.column_major && !tile.layout.box_column_major);
  const int64_t height = is_even ? INT32_MAX : tile.layout.box_rows;
  for_each_strip(lanes, [&](int64_t column, int64_t first, int64_t last) {
    const int64_t left = std::max(patch.left, first);
    const int64_t right = std::min(patch.right, last);
    for (int64_t i = patch.top; left < right && i < patch.bottom;) {
      const int64_t count = std::min(patch.bottom - i, height - (tile.row + i) % height);
      const int64_t address = tile.address_of(i, column);
      visit(Region::strided(address * kByteBits + (left - first) * lanes.bits, (right - left) * lanes.bits,
                            (tile.address_of(i + 1, column) - address) * kByteBits, count));
      i += count;
    }
  });
}

std::vector<TileRef> rest_of_boxes(const TileRef& tile) {
  const TileLayout& layout = tile.layout;
  const auto end_of = [&](int32_t end, int32_t side, bool is_leading) {
    const auto rounded = static_cast<int32_t>(round_up(end, side));
    return is_leading ? std::min(rounded, std::max(tile.leading, end)) : rounded;
  };
  const int32_t top = tile.row & -layout.box_rows;
  const int32_t left = tile.col & -layout.box_cols;
  const int32_t own_bottom = tile.row + tile.rows;
  const int32_t own_right = tile.col + tile.cols;
  const int32_t bottom = end_of(own_bottom, layout.box_rows, layout.column_major);
  const int32_t right = end_of(own_right, layout.box_cols, !layout.column_major);
  std::vector<TileRef> rest;
  const auto add = [&](int32_t row, int32_t col, int32_t end_row, int32_t end_col) {
    if (row < end_row && col < end_col)
      rest.push_back({tile.address, tile.leading, row, col, end_row - row, end_col - col, layout, tile.space,
                      tile.element});
  };
  add(top, left, tile.row, right);
  add(own_bottom, left, bottom, right);
  add(tile.row, left, own_bottom, tile.col);
  add(tile.row, own_right, own_bottom, right);
  return rest;
}

}  // namespace ptolab
