// A sum that cancels is only as exact as its terms, which no output shows. Their size is estimated from the
// values nearby, in such a way that a mask, an outlier or a larger row does not count.
#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace ptolab {

class TermSizes {
 public:
  /// `size_at` gives an element's magnitude, or 0 if it says nothing. `differs_at` is whether the two
  /// versions of the tensor have other bits there.
  TermSizes(size_t count, std::function<double(size_t)> size_at, std::function<bool(size_t)> differs_at)
      : count_(count), size_at_(std::move(size_at)), differs_at_(std::move(differs_at)) {}

  /// Whether the terms of an element may be as large as `size`. Indices must rise from call to call.
  bool may_reach(size_t index, double size);

 private:
  double typical_from(size_t start, bool forwards) const;
  std::vector<double> largest_differing(size_t start) const;

  size_t count_;
  std::function<double(size_t)> size_at_;
  std::function<bool(size_t)> differs_at_;
  std::optional<size_t> group_, block_;  ///< Those of the last index,
  double typical_ = 0;                   ///< with the group's typical size,
  std::vector<double> largest_;          ///< the block's largest_differing,
  size_t lone_sums_ = 0;  ///< and how many of its elements were taken to be of a larger column.
};

}  // namespace ptolab
