#include "experiments/calibrate/l2_edge.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ptolab::validation {
namespace {

using TimedProbes = std::vector<std::pair<Case, double>>;

TimedProbes timed_across(ByteRange range, const Chip& chip, const ProbeTimer& time_on_card) {
  constexpr int kProbes = 12;
  std::vector<double> sizes;
  sizes.reserve(kProbes);
  for (int i = 0; i < kProbes; ++i) sizes.push_back(std::lerp(range.least, range.most, i / (kProbes - 1.0)));
  const std::vector<Probe> probes = edge_probes(chip, sizes);
  const std::vector<double> times_us = time_on_card(probes);
  TimedProbes timed;
  for (size_t i = 0; i < probes.size(); ++i)
    if (times_us[i] > 0) timed.emplace_back(probes[i].run, times_us[i]);
  return timed;
}

class EdgeRound {
 public:
  EdgeRound(Chip chip, const std::string& model, TimedProbes rows)
      : chip_(std::move(chip)), model_(model), rows_(std::move(rows)) {
    chip_.memory.l2_usable_share = 1;
  }

  /// The part of `possible` at which the model is, over all probes, as slow as the card.
  ByteRange within(ByteRange possible, double noise) {
    // Those that take the same time all over the range would only add their noise.
    const std::vector<double> at_least = errors_at(possible.least), at_most = errors_at(possible.most);
    TimedProbes telling;
    for (size_t i = 0; i < rows_.size(); ++i)
      if (at_least[i] - at_most[i] > noise) telling.push_back(rows_[i]);
    rows_ = std::move(telling);
    if (rows_.empty()) return possible;
    constexpr double kDeviations = 3;
    const double best = size_where(0, possible).most;
    // A card whose edge is softer than the model's leaves more than noise.
    double squares = 0;
    for (const double error : errors_at(best)) squares += error * error;
    const double leeway =
        kDeviations * std::sqrt(std::max(squares, noise * noise * static_cast<double>(rows_.size())));
    return {size_where(leeway, {possible.least, best}).least,
            size_where(-leeway, {best, possible.most}).most};
  }

 private:
  std::vector<double> errors_at(double bytes) {
    chip_.memory.l2_bytes = std::max(std::llround(bytes), static_cast<long long>(chip_.memory.l2_line_bytes));
    std::vector<double> errors;
    for (const auto& [run, time_us] : rows_)
      errors.push_back(std::log(run.predict(chip_, model_).time_us / time_us));
    return errors;
  }

  /// Where the errors add up to `total`. They fall as L2 grows.
  ByteRange size_where(double total, ByteRange range) {
    constexpr double kFinest = 1.0002;
    while (range.most > kFinest * range.least) {
      const double middle = std::midpoint(range.least, range.most);
      const std::vector<double> errors = errors_at(middle);
      (std::reduce(errors.begin(), errors.end()) > total ? range.least : range.most) = middle;
    }
    return range;
  }

  Chip chip_;
  const std::string& model_;
  TimedProbes rows_;
};

}  // namespace

double held_bytes(const Chip& chip) {
  return static_cast<double>(chip.memory.l2_bytes) * chip.memory.l2_usable_share;
}

std::optional<ByteRange> find_l2_edge(const Chip& chip, const std::string& model, ByteRange guess,
                                      double noise, const std::vector<Case>& timed,
                                      const ProbeTimer& time_on_card) {
  // Each round costs a card a run of the vendor's compiler.
  constexpr int kMostRounds = 2;
  constexpr double kBeyondGuess = 1.1, kFineEnough = 1.003, kMargin = 1.002;
  const ByteRange widest{guess.least / kBeyondGuess, guess.most * kBeyondGuess};
  TimedProbes rows;
  for (const Case& each : timed) rows.emplace_back(each, each.row().measured.time_us);
  ByteRange possible = EdgeRound(chip, model, std::move(rows)).within(widest, noise);
  for (int round = 0; time_on_card && round < kMostRounds && possible.most > kFineEnough * possible.least;
       ++round) {
    rows = timed_across({possible.least / kMargin, possible.most * kMargin}, chip, time_on_card);
    possible = EdgeRound(chip, model, std::move(rows)).within(possible, noise);
  }
  if (possible.least == widest.least || possible.most == widest.most) return std::nullopt;
  return possible;
}

}  // namespace ptolab::validation
