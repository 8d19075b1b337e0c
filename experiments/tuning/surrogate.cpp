#include "experiments/tuning/surrogate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ptolab {
namespace {

/// Each selected point costs a column for every point; later ones guide the search only as neighbours.
constexpr size_t kMostSelected = 192;
/// How alike the errors are at the two ends of a numeric knob, and at two values of any other.
constexpr double kLikenessOfEnds = 0.2;
constexpr double kLikenessOfWords = 0.6;
/// The shares of the error that come from single knobs, from their interplay, and from neither.
constexpr double kAdditive = 0.5;
constexpr double kJoint = 0.5;
constexpr double kNoise = 0.005;

double dot(const std::vector<double>& a, const std::vector<double>& b, size_t count) {
  return std::inner_product(a.data(), a.data() + count, b.data(), 0.0);
}

}  // namespace

bool is_numeric(const Knob& knob) {
  return std::ranges::all_of(knob.values, [](const std::string& value) {
    return !value.empty() && value.find_first_not_of("0123456789") == std::string::npos;
  });
}

Surrogate::Surrogate(const std::vector<Knob>& knobs) {
  for (const Knob& knob : knobs) {
    const size_t count = knob.values.size();
    const bool ordered = count > 2 && is_numeric(knob);
    std::vector<double>& likeness = likeness_.emplace_back(count, kLikenessOfWords);
    likeness[0] = 1;
    for (size_t apart = 1; ordered && apart < count; ++apart)
      likeness[apart] =
          std::pow(kLikenessOfEnds, static_cast<double>(apart) / static_cast<double>(count - 1));
  }
}

double Surrogate::covariance(const Entry& a, const Entry& b) const {
  double sum = 0, product = 1;
  int open = 0;
  for (size_t knob = 0; knob < likeness_.size(); ++knob) {
    if (likeness_[knob].size() == 1) continue;
    const auto [low, high] = std::minmax(a.point[knob], b.point[knob]);
    sum += likeness_[knob][high - low];
    product *= likeness_[knob][high - low];
    ++open;
  }
  return kAdditive * sum / std::max(open, 1) + kJoint * product;
}

void Surrogate::extend(Entry& entry, size_t column) const {
  const Entry& selected = entries_[selected_[column]];
  const double value = (covariance(entry, selected) - dot(entry.row, selected.row, column)) / pivots_[column];
  entry.row.push_back(value);
  entry.variance = std::max(entry.variance - value * value, 0.0);
}

void Surrogate::predict(Entry& entry) const {
  entry.mean = entry.prior + offset_ + dot(entry.row, weights_, weights_.size());
}

void Surrogate::add(GridPoint point, double prior) {
  Entry entry{std::move(point), prior, {}, kAdditive + kJoint};
  for (size_t column = 0; column < selected_.size(); ++column) extend(entry, column);
  predict(entry);
  entries_.push_back(std::move(entry));
}

void Surrogate::select(size_t point) {
  if (selected_.size() == kMostSelected) return;
  selected_.push_back(point);
  pivots_.push_back(std::sqrt(entries_[point].variance + kNoise));
  for (Entry& entry : entries_) extend(entry, selected_.size() - 1);
}

void Surrogate::fit(const std::vector<double>& log_times) {
  const size_t count = selected_.size();
  const auto error = [&](size_t i) { return log_times[i] - entries_[selected_[i]].prior; };
  offset_ = 0;
  for (size_t i = 0; i < count; ++i) offset_ += error(i) / static_cast<double>(count);
  weights_.clear();
  for (size_t i = 0; i < count; ++i)
    weights_.push_back((error(i) - offset_ - dot(entries_[selected_[i]].row, weights_, i)) / pivots_[i]);
  scale_ = std::max(std::sqrt(dot(weights_, weights_, count) / static_cast<double>(count)), 0.01);
  for (Entry& entry : entries_) predict(entry);
}

double Surrogate::lower_bound(size_t point, double deviations) const {
  return entries_[point].mean - deviations * scale_ * std::sqrt(entries_[point].variance);
}

}  // namespace ptolab
