#include "models/detailed/extent_cache.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace ptolab {
namespace {

ExtentCache::Access touch(ExtentCache& cache, const Region& region, bool write = false, int buffer = 0) {
  ExtentCache::Access access;
  cache.touch(buffer, region, write, 0, access);
  return access;
}

TEST(ExtentCache, CommonBytesAgreeWithCountingThem) {
  std::mt19937 random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 2000; ++trial) {
    std::multiset<int64_t> bytes;
    std::array<Region, 2> regions;
    for (Region& region : regions) {
      region = Region::strided(below(40), 1 + below(12), 10 + below(3), 1 + below(5));
      for (int64_t i = 0; i < region.bytes(); ++i)
        bytes.insert(region.begin + i / region.run * region.pitch + i % region.run);
    }
    const auto twice = std::ranges::count_if(bytes, [&](int64_t byte) { return bytes.count(byte) == 2; });
    ASSERT_EQ(common_bytes(regions[0], regions[1]), twice / 2) << trial;
  }
}

TEST(ExtentCache, MissesWhatAnLruListOfTilesMisses) {
  constexpr int64_t kTiles = 30, kHeld = 12, kBytes = 4096;
  ExtentCache cache(kHeld * kBytes);
  std::vector<int64_t> by_age;
  std::mt19937 random(2);
  for (int step = 0; step < 2000; ++step) {
    const auto number = static_cast<int64_t>(random() % kTiles);
    const bool hit = std::erase(by_age, number) > 0;
    by_age.push_back(number);
    if (by_age.size() > kHeld) by_age.erase(by_age.begin());
    ASSERT_EQ(touch(cache, {number % 6 * 256 + number / 6 * 16 * 2048, 256, 2048, 16}).missing_bytes,
              hit ? 0 : kBytes)
        << step;
  }
}

TEST(ExtentCache, BytesAreFoundUnderAnotherShapeButNotInAnotherBuffer) {
  ExtentCache cache(1 << 20);
  for (int64_t row = 0; row < 8; ++row) touch(cache, {row * 1024, 1024}, true);
  EXPECT_EQ(touch(cache, {256, 128, 1024, 16}).missing_bytes, 8 * 128);
  EXPECT_EQ(touch(cache, {256, 128, 1024, 16}).missing_bytes, 0);
  EXPECT_EQ(touch(cache, {256, 128, 1024, 16}, false, 1).missing_bytes, 16 * 128);
}

TEST(ExtentCache, OnlyDirtyBytesAreWrittenBackAndOnlyOnce) {
  ExtentCache cache(3000);
  touch(cache, {0, 1000});
  touch(cache, {5000, 1000}, true);
  touch(cache, {5000, 1000}, true);
  EXPECT_EQ(touch(cache, {10000, 2000}).written_back_bytes, 0);
  EXPECT_EQ(touch(cache, {20000, 400}).written_back_bytes, 400);
  EXPECT_EQ(touch(cache, {30000, 3000}).written_back_bytes, 600);
}

TEST(ExtentCache, AStreamOfSmallPiecesNeedsFewExtents) {
  ExtentCache cache(1 << 28);
  for (int64_t i = 0; i < 100000; ++i) touch(cache, {i * 128, 128});
  EXPECT_LT(cache.extents(), 400);
  EXPECT_EQ(touch(cache, {0, 12800000}).missing_bytes, 0);
}

}  // namespace
}  // namespace ptolab
