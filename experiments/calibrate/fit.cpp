#include "experiments/calibrate/fit.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "experiments/calibrate/descent.h"
#include "experiments/calibrate/l2_edge.h"

namespace ptolab::validation {
namespace {

/// Two explanations whose costs differ by less are both possible. It is the square of two standard errors.
constexpr double kTellingCost = 4;
constexpr double kMostUncertainty = 0.25;
/// Standard errors in a stated uncertainty.
constexpr double kStatedErrors = 2;
/// Simulated times jump by about so much when the order of events changes, so exact rows tell no more.
constexpr double kLeastNoise = 0.01;
constexpr double kFarOff = 0.05;

/// The whole number in a range with the most factors of two.
double roundest(double least, double most) {
  const double middle = (least + most) / 2;
  for (double unit = std::exp2(std::ceil(std::log2(most))); unit > 1; unit /= 2)
    if (const double round = std::round(middle / unit) * unit; round >= least && round <= most) return round;
  return middle;
}

class Fit {
 public:
  Fit(const Chip& chip, const std::vector<Case>& cases, const std::vector<Case>& edge_probes,
      const std::vector<Unknown>& unknowns, const CalibrationOptions& options)
      : chip_(chip),
        unknowns_(unknowns),
        options_(options),
        descent_(cases, unknowns, options.model),
        best_(descent_.best(options.iterations)) {
    // The user has said what differs, and the rows are too far off for any change to stand out.
    is_insisted_ = !options.keys.empty() && noise() > kFarOff &&
                   std::ranges::count(best_.ratios, 1) == std::ssize(unknowns);
    if (is_insisted_) {
      descent_.lower_price();
      best_ = descent_.best(options.iterations);
    }
    const bool seeks_l2 = options.iterations > 0 && std::ranges::count(best_.moves, l2_, &Move::unknown) > 0;
    const bool has_probes = options.time_on_card || !edge_probes.empty();
    if (seeks_l2 && (best_.ratios[l2_] != 1 || has_probes))
      if (const std::optional<Bounds> bounds = scanned_l2()) settle_l2(*bounds);
    if (!is_insisted_ && !options.is_whole_suite) find_rivals();
    if (seeks_l2 && has_probes) probe_l2(edge_probes);
    if (options.is_whole_suite) put_back_slight_moves();
  }

  FitResult result() {
    FitResult result{.ratios = best_.ratios, .noise = noise()};
    const std::vector<double> errors = uncertainties();
    for (size_t i = 0; i < unknowns_.size(); ++i) result.changes.push_back(judge(i, errors[i], result));
    if (noise() > kFarOff && options_.iterations > 0)
      for (const size_t i : descent_.most_promising(best_)) result.promising.push_back(unknowns_[i].key);
    return result;
  }

 private:
  /// The ratios of L2's size that the rows allow.
  struct Bounds {
    double least = 1, most = 1;
  };

  double noise() const {
    return noise_of(best_.residuals, descent_.size(), unknowns_.size() - std::ranges::count(best_.ratios, 1));
  }

  /// Fits again without each unknown that has moved. If that does as well, the rows do not single it out.
  void find_rivals() {
    for (size_t i = 0; i < unknowns_.size();) {
      const std::optional<FitPoint> other =
          best_.ratios[i] == 1 ? std::nullopt : descent_.best_without(i, best_);
      if (other && other->cost < best_.cost - kTellingCost) {
        best_ = descent_.best_from(*other, options_.iterations);
        rivals_.clear();
        l2_bounds_.reset();
        i = 0;
        continue;
      }
      if (other && other->cost < best_.cost + kTellingCost) {
        std::vector<std::string>& keys = rivals_[i];
        for (size_t j = 0; j < unknowns_.size(); ++j)
          if (other->ratios[j] != 1 && best_.ratios[j] == 1) keys.push_back(unknowns_[j].key);
      }
      ++i;
    }
  }

  /// What L2 holds at its first size.
  double held_at_first() const {
    std::vector<double> ratios = best_.ratios;
    ratios[l2_] = 1;
    return held_bytes(chip_at(chip_, unknowns_, ratios));
  }

  /// Caches have round sizes, and so have the kernels that just fit into them.
  double ratio_within(Bounds bounds) const {
    const Unknown& unknown = unknowns_[l2_];
    if (bounds.least <= 1 && bounds.most >= 1) return 1;
    const double ratio =
        unknown.is_whole ? roundest(bounds.least * unknown.first, bounds.most * unknown.first) / unknown.first
                         : (bounds.least + bounds.most) / 2;
    return std::clamp(ratio, unknown.least_ratio, unknown.most_ratio);
  }

  void settle_l2(Bounds bounds) {
    l2_bounds_ = bounds;
    std::vector<double> ratios = best_.ratios;
    ratios[l2_] = ratio_within(bounds);
    if (ratios != best_.ratios) best_ = descent_.refitted(best_, ratios);
  }

  /// Times fall in steps as L2 grows, so their slope says little. Nothing if the rows leave it open.
  std::optional<Bounds> scanned_l2() {
    // More than for two standard errors, since the other unknowns are held still.
    constexpr double kWorseSquares = 8;
    std::vector<std::pair<double, double>> squares;
    double least_noise = 1;
    for (const auto& [ratio, residuals] : descent_.scan(best_, l2_)) {
      squares.emplace_back(ratio, squares_of(residuals));
      least_noise = std::min(least_noise, std::max(kLeastNoise, noise_of(residuals, descent_.size(), 1)));
    }
    const double most = std::ranges::min(squares, {}, &std::pair<double, double>::second).second +
                        kWorseSquares * least_noise * least_noise;
    const auto is_allowed = [&](const auto& each) { return each.second <= most; };
    if (is_allowed(squares.front())) return std::nullopt;
    const double least = std::prev(std::ranges::find_if(squares, is_allowed))->first;
    if (!is_allowed(squares.back()))
      return Bounds{least, std::find_if(squares.rbegin(), squares.rend(), is_allowed).base()->first};
    // A share ends at 1.
    if (squares.back().first >= unknowns_[l2_].most_ratio) return Bounds{least, unknowns_[l2_].most_ratio};
    return std::nullopt;
  }

  void probe_l2(const std::vector<Case>& edge_probes) {
    constexpr double kUnknown = 1.15;
    const double ratio = best_.ratios[l2_], held = held_at_first();
    if (!l2_bounds_ && ratio == 1) return;
    const Bounds guess = l2_bounds_.value_or(Bounds{ratio / kUnknown, ratio * kUnknown});
    const std::optional<ByteRange> edge = find_l2_edge(
        chip_at(chip_, unknowns_, best_.ratios), options_.model, {held * guess.least, held * guess.most},
        std::max(noise(), kLeastNoise), edge_probes, options_.time_on_card);
    if (!edge) return;
    rivals_.erase(l2_);
    Bounds bounds{edge->least / held, edge->most / held};
    // Without further probes, the other rows may tell where between two edge probes it lies.
    if (const Bounds both{std::max(bounds.least, guess.least), std::min(bounds.most, guess.most)};
        !options_.time_on_card && both.least < both.most)
      bounds = both;
    settle_l2(bounds);
  }

  /// On its way the descent moves unknowns to make up for others that are not yet right, and then for the
  /// jumps in simulated times.
  void put_back_slight_moves() {
    for (const double deviations : {6.0, kStatedErrors}) {
      const std::vector<double> errors = uncertainties();
      std::vector<double> ratios = best_.ratios;
      for (size_t i = 0; i < ratios.size(); ++i)
        if (unknowns_[i].kind == Unknown::Kind::Smooth &&
            std::abs(std::log(ratios[i])) < deviations * errors[i])
          ratios[i] = 1;
      if (ratios == best_.ratios) return;
      if (FitPoint simpler = descent_.refitted(best_, ratios); simpler.cost < best_.cost)
        best_ = std::move(simpler);
    }
  }

  /// Standard errors, as shares of the values. That of a stepped unknown is 0 if every other step is plainly
  /// worse, else 1.
  std::vector<double> uncertainties() const {
    std::vector<std::vector<double>> slopes(unknowns_.size());
    for (const Move& move : best_.moves) {
      if (move.slope.empty() || move.ratio != best_.ratios[move.unknown] || !slopes[move.unknown].empty())
        continue;
      for (const double slope : move.slope) slopes[move.unknown].push_back(slope * move.ratio);
    }
    const double noise = std::max(this->noise(), kLeastNoise);
    std::vector<double> errors = standard_errors(best_.residuals, slopes, noise);
    // The fit has chosen the moved ones over the others, so for those the others are taken as nearly right.
    constexpr double kUnseenChange = 0.02;
    for (size_t i = 0; i < slopes.size(); ++i)
      if (best_.ratios[i] == 1)
        for (double& slope : slopes[i]) slope *= kUnseenChange;
    const std::vector<double> among_moved = standard_errors(best_.residuals, slopes, noise);
    for (size_t i = 0; i < errors.size(); ++i) {
      if (best_.ratios[i] != 1) errors[i] = among_moved[i];
      if (unknowns_[i].kind == Unknown::Kind::Stepped) errors[i] = has_plain_step(i) ? 0 : 1;
    }
    return errors;
  }

  bool has_plain_step(size_t unknown) const {
    return std::ranges::none_of(best_.moves, [&](const Move& move) {
      if (move.unknown != unknown || move.ratio == best_.ratios[unknown]) return false;
      std::vector<double> there = best_.residuals;
      for (size_t i = 0; i < move.shift.size(); ++i) there[i] += move.shift[i];
      return cost_of(there, {}, descent_.size()) <
             cost_of(best_.residuals, {}, descent_.size()) + kTellingCost;
    });
  }

  Calibration::Change judge(size_t i, double error, FitResult& result) const {
    const Unknown& unknown = unknowns_[i];
    double& ratio = result.ratios[i];
    Calibration::Change change{unknown.key, unknown.first, unknown.first};
    const bool is_bounded = i == l2_ && l2_bounds_;
    if (is_bounded) error = 0;
    if (!is_bounded && std::ranges::count(best_.moves, i, &Move::unknown) == 0) return change;
    if (ratio != 1 && !options_.is_whole_suite && !is_insisted_ &&
        (rivals_.contains(i) || error > kMostUncertainty)) {
      change.verdict = Verdict::Undetermined;
      change.suggested = unknown.value_at(std::exchange(ratio, 1));
      if (rivals_.contains(i)) change.rivals = rivals_.at(i);
      return change;
    }
    double uncertainty = kStatedErrors * error;
    if (i == l2_ && error <= kMostUncertainty) {
      const Bounds bounds =
          is_bounded ? l2_bounds_.value() : Bounds{ratio * (1 - uncertainty), ratio * (1 + uncertainty)};
      ratio = ratio_within(bounds);
      uncertainty = std::max(bounds.most / ratio - 1, 1 - bounds.least / ratio);
      result.l2_holds = {bounds.least * held_at_first(), bounds.most * held_at_first()};
    }
    change.after = unknown.value_at(ratio);
    change.verdict = change.after != change.before ? Verdict::Fitted
                     : error <= kMostUncertainty   ? Verdict::Confirmed
                                                   : Verdict::Undetermined;
    if (change.verdict != Verdict::Undetermined) change.uncertainty_percent = 100 * uncertainty;
    return change;
  }

  const Chip& chip_;
  const std::vector<Unknown>& unknowns_;
  const CalibrationOptions& options_;
  Descent descent_;
  FitPoint best_;
  std::map<size_t, std::vector<std::string>> rivals_;
  bool is_insisted_ = false;
  /// The unknown that sizes L2, or the number of unknowns.
  size_t l2_ = std::ranges::find(unknowns_, Unknown::Kind::Capacity, &Unknown::kind) - unknowns_.begin();
  std::optional<Bounds> l2_bounds_;
};

}  // namespace

FitResult fit_unknowns(const Chip& chip, const std::vector<Case>& cases, const std::vector<Case>& edge_probes,
                       const std::vector<Unknown>& unknowns, const CalibrationOptions& options) {
  return Fit(chip, cases, edge_probes, unknowns, options).result();
}

}  // namespace ptolab::validation
