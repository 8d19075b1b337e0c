#include "sim/check/stains.h"

namespace ptolab {
namespace {

Region in_bits(const Region& region) {
  return {region.begin * kByteBits, region.run * kByteBits, region.pitch * kByteBits, region.count};
}

}  // namespace

void StainedMemory::mark(const Region& bits, StainOrigin origin) {
  bits_.update(bits, true, [&](int64_t, StainOrigin& cell) { cell = origin; });
}

void StainedMemory::clean(const Region& region) { mark(in_bits(region), {}); }

void StainedMemory::stain(const Lanes& lanes, Patches patches) {
  std::ranges::sort(patches, {}, [](const Patch& patch) { return std::pair(patch.origin.is_sure, patch); });
  patches.erase(std::unique(patches.begin(), patches.end()), patches.end());
  for (const Patch& patch : patches)
    for_each_bit_region(lanes, patch, [&](const Region& bits) { mark(bits, patch.origin); });
}

std::vector<Stain> StainedMemory::stains_in(const Region& region) {
  std::vector<Stain> stains;
  for_each_stretch(bits_, in_bits(region), [&](int64_t begin, int64_t end, StainOrigin origin) {
    if (origin.cause != 0) append(stains, {begin, end, origin});
  });
  return stains;
}

int32_t StainTable::number_of(std::vector<Stain> stains) {
  if (stains.empty()) return 0;
  const auto [place, is_new] =
      numbers_.try_emplace(std::move(stains), static_cast<int32_t>(lists_.size() + 1));
  if (is_new) lists_.push_back(&place->first);
  return place->second;
}

void StainTable::append_part(int32_t number, int64_t begin, int64_t end, std::vector<Stain>& into) const {
  const std::vector<Stain>& stains = *lists_[number - 1];
  begin *= kByteBits;
  end *= kByteBits;
  for (auto stain = std::ranges::upper_bound(stains, begin, {}, &Stain::end);
       stain != stains.end() && stain->begin < end; ++stain)
    append(into, {std::max(stain->begin, begin), std::min(stain->end, end), stain->origin});
}

}  // namespace ptolab
