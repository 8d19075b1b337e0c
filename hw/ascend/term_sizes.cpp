#include "hw/ascend/term_sizes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace ptolab {
namespace {

constexpr size_t kGroup = 8;     ///< So many elements share an estimate,
constexpr size_t kSamples = 16;  ///< from so many different sizes on each side,
constexpr size_t kReach = 256;   ///< no further away than this.
constexpr size_t kFewSamples = 4;
constexpr double kOutlierOverMedian = 16;
/// Of a large neighbour. With f32's tolerance this is about half of its last place.
constexpr double kLeastOfNeighbour = 0x1p-14;

constexpr size_t kBlock = 1024;
constexpr size_t kEnoughDiffering = 8;
constexpr size_t kMostLoneSums = 16;
/// Two sizes are passed over, as a mask that was added to the data can round to both.
constexpr size_t kLargeRank = 2;
constexpr double kLeastOfLarge = 0x1p-8, kMostOfLarge = 4;

/// Keeps seven bits after the point, so that all values under one mask are one size.
double coarse(double size) { return std::bit_cast<double>(std::bit_cast<uint64_t>(size) >> 45 << 45); }

}  // namespace

/// The root mean square of the nearest different sizes, without those far above their median.
double TermSizes::typical_from(size_t start, bool forwards) const {
  struct Sample {
    double size;
    bool repeats;
  };
  std::vector<Sample> samples;
  samples.reserve(kSamples);
  const size_t steps = std::min(kReach, forwards ? count_ - start : start + 1);
  for (size_t step = 0; step < steps && samples.size() < kSamples; ++step) {
    const double size = coarse(size_at_(forwards ? start + step : start - step));
    if (size == 0) continue;
    if (const auto known = std::ranges::find(samples, size, &Sample::size); known != samples.end())
      known->repeats = true;
    else
      samples.push_back({size, false});
  }
  // Among so few, a mask could be the median.
  if (samples.size() < kFewSamples) std::erase_if(samples, [](const Sample& each) { return each.repeats; });
  if (samples.empty()) return 0;
  const auto median = samples.begin() + (std::ssize(samples) - 1) / 2;
  std::ranges::nth_element(samples, median, {}, &Sample::size);
  double squares = 0, terms = 0;
  for (const Sample& sample : samples) {
    if (sample.size > kOutlierOverMedian * median->size) continue;
    squares += sample.size * sample.size;
    ++terms;
  }
  // The tail of an activation lies far below its other values, and may be computed as a difference.
  std::erase_if(samples, [](const Sample& each) { return each.repeats; });
  std::ranges::sort(samples, std::greater(), &Sample::size);
  return std::max(std::sqrt(squares / terms), samples.size() > 1 ? kLeastOfNeighbour * samples[1].size : 0);
}

/// The largest different sizes in a block at which the two versions differ, falling.
std::vector<double> TermSizes::largest_differing(size_t start) const {
  std::vector<double> sizes;
  for (size_t i = start; i < std::min(start + kBlock, count_); ++i) {
    const double size = differs_at_(i) ? coarse(size_at_(i)) : 0;
    const auto place = std::ranges::lower_bound(sizes, size, std::greater());
    if (size == 0 || (place != sizes.end() && *place == size)) continue;
    sizes.insert(place, size);
    if (sizes.size() > kEnoughDiffering) sizes.pop_back();
  }
  return sizes;
}

bool TermSizes::may_reach(size_t index, double size) {
  if (const size_t block = index - index % kBlock; block_ != block) {
    block_ = block;
    largest_ = largest_differing(block);
    lone_sums_ = 0;
  }
  // Large values that are the same in both versions show that nothing of their size was rounded otherwise.
  if (largest_.size() == kEnoughDiffering && size > kMostOfLarge * largest_[kLargeRank]) return false;
  if (const size_t group = index - index % kGroup; group_ != group) {
    group_ = group;
    // At the end of a row, only one side is of that row.
    typical_ = std::max(typical_from(group, true), typical_from(std::min(group + kGroup, count_) - 1, false));
  }
  if (size <= typical_) return true;
  // A sum of a large column or of a short row has small neighbours. Few of those cancel so far.
  return largest_.size() > kLargeRank && size <= kLeastOfLarge * largest_[kLargeRank] &&
         ++lone_sums_ <= kMostLoneSums;
}

}  // namespace ptolab
