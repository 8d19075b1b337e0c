#include "experiments/compare/rank_agreement.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace ptolab {
namespace {

template <class T>
double tied_pairs(const std::vector<T>& sorted) {
  double pairs = 0, run = 0;
  for (size_t i = 1; i < sorted.size(); ++i) pairs += run = sorted[i] == sorted[i - 1] ? run + 1 : 0;
  return pairs;
}

/// Sorts, and returns how many pairs were out of order.
double count_inversions(std::span<double> values) {
  if (values.size() < 2) return 0;
  const std::span<double> left = values.first(values.size() / 2), right = values.subspan(left.size());
  double inversions = count_inversions(left) + count_inversions(right);
  for (const double value : right)
    inversions += static_cast<double>(left.end() - std::ranges::upper_bound(left, value));
  std::inplace_merge(values.begin(), values.begin() + std::ssize(left), values.end());
  return inversions;
}

/// With a mean of zero.
std::vector<double> centred_ranks(const std::vector<double>& values) {
  std::vector<double> sorted = values, ranks;
  std::ranges::sort(sorted);
  for (const double value : values) {
    const auto [first, last] = std::ranges::equal_range(sorted, value);
    ranks.push_back(static_cast<double>((first - sorted.begin()) - (sorted.end() - last)) / 2);
  }
  return ranks;
}

std::optional<double> correlation(double together, double first, double second) {
  if (first * second == 0) return std::nullopt;
  return together / std::sqrt(first * second);
}

}  // namespace

// Knight's method, which takes n log n steps.
std::optional<double> kendall_tau(const std::vector<double>& a, const std::vector<double>& b) {
  std::vector<std::pair<double, double>> both;
  for (size_t i = 0; i < a.size(); ++i) both.emplace_back(a[i], b[i]);
  std::ranges::sort(both);
  std::vector<double> firsts, seconds;
  for (const auto& [first, second] : both) {
    firsts.push_back(first);
    seconds.push_back(second);
  }
  const double discordant = count_inversions(seconds);
  const auto count = static_cast<double>(a.size());
  const double pairs = count * (count - 1) / 2, tied_a = tied_pairs(firsts), tied_b = tied_pairs(seconds);
  return correlation(pairs - tied_a - tied_b + tied_pairs(both) - 2 * discordant, pairs - tied_a,
                     pairs - tied_b);
}

std::optional<double> spearman_rho(const std::vector<double>& a, const std::vector<double>& b) {
  const std::vector<double> x = centred_ranks(a), y = centred_ranks(b);
  const auto dot = [](const std::vector<double>& u, const std::vector<double>& v) {
    return std::inner_product(u.begin(), u.end(), v.begin(), 0.0);
  };
  return correlation(dot(x, y), dot(x, x), dot(y, y));
}

}  // namespace ptolab
