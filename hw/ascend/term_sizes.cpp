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

constexpr size_t kBlock = 1024;
constexpr size_t kEnoughDiffering = 8;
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
  return std::sqrt(squares / terms);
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

double TermSizes::at(size_t index) {
  const size_t group = index - index % kGroup, block = index - index % kBlock;
  if (group_ == group) return size_;
  group_ = group;
  if (block_ != block) largest_ = largest_differing(block);
  block_ = block;
  // At the end of a row, only one side is of that row.
  size_ = std::max(typical_from(group, true), typical_from(std::min(group + kGroup, count_) - 1, false));
  // Neighbours mislead where columns or short rows differ in size. Large values that were rounded otherwise
  // show that such rounding occurs here, and large values that are all the same in both versions that it does
  // not.
  if (largest_.size() > kLargeRank) size_ = std::max(size_, kLeastOfLarge * largest_[kLargeRank]);
  if (largest_.size() == kEnoughDiffering) size_ = std::min(size_, kMostOfLarge * largest_[kLargeRank]);
  return size_;
}

}  // namespace ptolab
