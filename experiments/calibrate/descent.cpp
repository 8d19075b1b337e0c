#include "experiments/calibrate/descent.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace ptolab::validation {
namespace {

using enum Unknown::Kind;

/// Wide, since simulated times move in small jumps when the order of events changes.
constexpr double kProbe = 0.1;
/// A change of cost that is not worth another simulation.
constexpr double kNegligible = 0.5;
constexpr double kLowPrice = 0.02;
enum Batch : uint8_t { kSlopes, kReturns, kDownwards, kUpwards };

/// The ratios far from its own at which an unknown is tried, in rising order.
std::vector<double> far_ratios(const Unknown& unknown, double ratio) {
  std::set<double> ratios;
  if (unknown.kind == Stepped) ratios = {ratio / 4, ratio / 2, ratio * 2, ratio * 4, 1};
  if (unknown.kind == Capacity)
    ratios = {1 / 16., 1 / 8., 3 / 16., 1 / 4., 3 / 8., 1 / 2., 3 / 4., 1, 1.5, 2, 3, 4};
  std::erase_if(ratios, [&](double each) {
    return each == ratio || each < unknown.least_ratio || each > unknown.most_ratio;
  });
  return {ratios.begin(), ratios.end()};
}

std::vector<double> slope_between(const std::vector<double>& from, std::vector<double> to, double distance) {
  to.resize(std::max(to.size(), from.size()));
  for (size_t i = 0; i < to.size(); ++i) to[i] = (to[i] - (from.empty() ? 0 : from[i])) / distance;
  if (std::ranges::count(to, 0) == std::ssize(to)) to.clear();
  return to;
}

void add_trials(size_t index, const Unknown& unknown, double ratio, std::vector<Trial>& trials) {
  if (unknown.kind != Stepped) {
    const double step = unknown.kind == Capacity ? kProbe / 2 * ratio : kProbe * std::max(ratio, 0.5);
    const double there = ratio + step <= unknown.most_ratio ? ratio + step : ratio - step;
    trials.push_back({index, std::max(there, unknown.least_ratio), kSlopes});
  }
  if (unknown.kind == Smooth && ratio != 1) trials.push_back({index, 1, kReturns});
  std::vector<double> far = far_ratios(unknown, ratio);
  for (const Batch side : {kDownwards, kUpwards}) {
    std::optional<size_t> outer;
    for (const double each : far) {
      if ((each < ratio) != (side == kDownwards)) break;
      trials.push_back({index, each, side, outer});
      outer = trials.size() - 1;
    }
    std::ranges::reverse(far);
  }
}

/// From the trials of one unknown, with their shifts.
std::vector<Move> moves_of(size_t index, const Unknown& unknown, double ratio, std::span<const Trial> trials,
                           std::span<const std::vector<double>> shifts) {
  if (ratio == 1 && std::ranges::all_of(shifts, &std::vector<double>::empty)) return {};
  std::vector<Move> moves, places{{index, ratio}};
  for (size_t t = 0; t < trials.size(); ++t) {
    if (trials[t].batch != kSlopes) {
      places.push_back({index, trials[t].ratio, shifts[t]});
    } else if (!shifts[t].empty()) {
      const double reach = unknown.kind == Capacity ? 1.3 : HUGE_VAL;
      moves.push_back({index,
                       ratio,
                       {},
                       slope_between({}, shifts[t], trials[t].ratio - ratio),
                       std::max(unknown.least_ratio, ratio / reach),
                       std::min(unknown.most_ratio, ratio * reach)});
    }
  }
  std::ranges::sort(places, {}, &Move::ratio);
  for (size_t i = 0; unknown.kind == Capacity && i + 1 < places.size(); ++i) {
    const Move &low = places[i], &high = places[i + 1];
    if (std::vector<double> slope = slope_between(low.shift, high.shift, high.ratio - low.ratio);
        !slope.empty())
      moves.push_back({index, low.ratio, low.shift, std::move(slope), low.ratio, high.ratio});
  }
  moves.insert(moves.end(), places.begin(), places.end());
  return moves;
}

/// Nothing if the rows are many, and all within their noise. Else the least residual that is worth
/// explaining.
std::optional<double> least_outlier(const std::vector<double>& residuals, FitSize size) {
  constexpr double kDeviations = 3.5, kClose = 0.01;
  constexpr double kRowsThatShowNoise = 100;
  if (size.rows < kRowsThatShowNoise) return kClose;
  const double least = std::max(kClose, kDeviations * noise_of(residuals, size, 0));
  if (std::ranges::all_of(residuals, [&](double each) { return std::abs(each) < least; }))
    return std::nullopt;
  return least;
}

/// Those that stay within a factor of the present ratios, or go back to the start.
std::vector<Move> moves_within(const FitPoint& point, double factor) {
  std::vector<Move> moves;
  for (Move move : point.moves) {
    const double least = point.ratios[move.unknown] / factor, most = point.ratios[move.unknown] * factor;
    move.least = std::max(move.least, least);
    move.most = std::min(move.most, most);
    if (move.slope.empty() ? move.ratio == 1 || (move.ratio >= least && move.ratio <= most)
                           : move.least <= move.most)
      moves.push_back(std::move(move));
  }
  return moves;
}

}  // namespace

Descent::Descent(const std::vector<Case>& cases, const std::vector<Unknown>& unknowns,
                 const std::string& model)
    : unknowns_(unknowns), trials_(cases, unknowns, model), start_{std::vector<double>(unknowns.size(), 1)} {
  start_.residuals = trials_.residuals(start_.ratios);
  survey(start_, std::vector<bool>(unknowns.size(), true));
  std::set<size_t> touched;
  for (const Move& move : start_.moves) touched.insert(move.unknown);
  size_ = {trials_.weighted_rows(), touched.size()};
  start_.cost = start_.surveyed_cost = cost_of(start_.residuals, start_.ratios, size_);
}

void Descent::survey(FitPoint& point, const std::vector<bool>& chosen) {
  std::vector<Trial> trials;
  std::vector<size_t> starts{0};
  for (size_t i = 0; i < unknowns_.size(); ++i) {
    if (chosen[i]) add_trials(i, unknowns_[i], point.ratios[i], trials);
    starts.push_back(trials.size());
  }
  const std::vector<std::vector<double>> shifts = trials_.shifts(point.ratios, trials);
  std::erase_if(point.moves, [&](const Move& move) { return chosen[move.unknown]; });
  for (size_t i = 0; i < unknowns_.size(); ++i) {
    if (!chosen[i]) continue;
    const size_t count = starts[i + 1] - starts[i];
    std::ranges::move(moves_of(i, unknowns_[i], point.ratios[i], std::span(trials).subspan(starts[i], count),
                               std::span(shifts).subspan(starts[i], count)),
                      std::back_inserter(point.moves));
  }
}

std::optional<FitPoint> Descent::step_from(const FitPoint& point) {
  for (const double factor : {32.0, 2.0, 1.25, 1.05}) {
    FitPoint next{select_moves(point.residuals, point.ratios, moves_within(point, factor), size_).ratios};
    if (next.ratios == point.ratios) break;
    next.residuals = trials_.residuals(next.ratios);
    next.cost = cost_of(next.residuals, next.ratios, size_);
    if (next.cost < point.cost) return next;
  }
  return std::nullopt;
}

void Descent::descend(FitPoint& point) {
  constexpr int kMostSteps = 6;

  for (int step = 0; step < kMostSteps; ++step) {
    std::optional<FitPoint> next = step_from(point);
    if (!next || next->cost > point.cost - kNegligible) break;
    std::vector<bool> changed;
    for (size_t i = 0; i < unknowns_.size(); ++i) changed.push_back(next->ratios[i] != point.ratios[i]);
    next->moves = std::move(point.moves);
    next->surveyed_cost = point.surveyed_cost;
    point = std::move(*next);
    survey(point, changed);
  }
}

void Descent::look_further(FitPoint& point, double least_residual) {
  constexpr double kWeakSlope = 0.3;
  std::vector<double> steepest(unknowns_.size());
  for (const Move& move : point.moves)
    for (const double slope : move.slope)
      steepest[move.unknown] = std::max(steepest[move.unknown], std::abs(slope));
  std::vector<Trial> furthest, trials;
  for (size_t i = 0; i < unknowns_.size(); ++i)
    if (unknowns_[i].kind == Smooth && point.ratios[i] == 1 && steepest[i] < kWeakSlope)
      furthest.push_back({i, std::min(16.0, unknowns_[i].most_ratio), kUpwards});
  // First on the rows that are off, and only what mends one of them on the others.
  const std::vector<std::vector<double>> glimpses = trials_.shifts(point.ratios, furthest, least_residual);
  for (size_t t = 0; t < furthest.size(); ++t) {
    bool mends = false;
    for (size_t i = 0; i < glimpses[t].size(); ++i)
      mends = mends || (point.residuals[i] < -least_residual && glimpses[t][i] > -point.residuals[i] / 4);
    if (!mends) continue;
    trials.push_back(furthest[t]);
    for (const double ratio : {4.0, 2.0, 1.4})
      if (ratio < furthest[t].ratio)
        trials.push_back({furthest[t].unknown, ratio, kUpwards, trials.size() - 1});
  }
  if (trials.empty()) return;
  const std::vector<std::vector<double>> shifts = trials_.shifts(point.ratios, trials);
  for (size_t t = 0; t < trials.size(); ++t) {
    const auto [unknown, ratio, batch, outer] = trials[t];
    if (!outer || shifts[*outer].empty()) continue;
    if (std::ranges::count(point.moves, unknown, &Move::unknown) == 0) point.moves.push_back({unknown});
    const double end = trials[*outer].ratio;
    point.moves.push_back(
        {unknown, ratio, shifts[t], slope_between(shifts[t], shifts[*outer], end - ratio), ratio, end});
  }
}

FitPoint Descent::best_from(FitPoint point, int rounds) {
  constexpr double kWorthAnotherLook = 4;
  for (int round = 0; round < rounds; ++round) {
    descend(point);
    const double gained = point.surveyed_cost - point.cost;
    const std::optional<double> outlier = least_outlier(point.residuals, size_);
    if (!outlier || (gained < kWorthAnotherLook && round > 0)) break;
    if (gained >= kWorthAnotherLook) survey(point, std::vector<bool>(unknowns_.size(), true));
    point.surveyed_cost = point.cost;
    look_further(point, *outlier);
  }
  return point;
}

FitPoint Descent::best(int rounds) {
  if (rounds == 0) return start_;
  // A share can pass for the rate that it scales, and then hide that. So first the shares wait.
  const auto is_of_share = [&](const Move& move) { return unknowns_[move.unknown].is_share; };
  FitPoint patient = start_;
  const bool has_shares = std::erase_if(patient.moves, is_of_share) > 0;
  descend(patient);
  std::ranges::copy_if(start_.moves, std::back_inserter(patient.moves), is_of_share);
  patient = best_from(std::move(patient), rounds);
  if (!has_shares || !least_outlier(patient.residuals, size_)) return patient;
  FitPoint direct = start_;
  descend(direct);
  return direct.cost < patient.cost - kNegligible ? best_from(std::move(direct), rounds) : patient;
}

FitPoint Descent::refitted(const FitPoint& from, const std::vector<double>& ratios) {
  const auto is_free = [&](const Move& move) {
    return ratios[move.unknown] != 1 && ratios[move.unknown] == from.ratios[move.unknown] &&
           unknowns_[move.unknown].kind == Smooth;
  };
  FitPoint point{ratios, trials_.residuals(ratios)};
  point.cost = cost_of(point.residuals, ratios, size_);
  std::ranges::copy_if(from.moves, std::back_inserter(point.moves), is_free);
  descend(point);
  for (const Move& move : from.moves)
    if (!is_free(move) && ratios[move.unknown] == from.ratios[move.unknown]) point.moves.push_back(move);
  for (const Move& move : start_.moves)
    if (ratios[move.unknown] == 1 && from.ratios[move.unknown] != 1) point.moves.push_back(move);
  return point;
}

std::map<double, std::vector<double>> Descent::scan(const FitPoint& point, size_t unknown) {
  constexpr int kSteps = 12;
  constexpr double kStep = 1.0075;
  std::vector<Trial> trials;
  for (const Batch side : {kDownwards, kUpwards}) {
    std::optional<size_t> outer;
    for (int step = kSteps; step > 0; --step) {
      const double ratio = point.ratios[unknown] * std::pow(kStep, side == kUpwards ? step : -step);
      trials.push_back({unknown, ratio, side, outer});
      outer = trials.size() - 1;
    }
  }
  const std::vector<std::vector<double>> shifts = trials_.shifts(point.ratios, trials);
  std::map<double, std::vector<double>> residuals{{point.ratios[unknown], point.residuals}};
  for (size_t t = 0; t < trials.size(); ++t) {
    std::vector<double>& there = residuals[trials[t].ratio] = point.residuals;
    for (size_t i = 0; i < shifts[t].size(); ++i) there[i] += shifts[t][i];
  }
  return residuals;
}

void Descent::lower_price() { size_.price = kLowPrice; }

std::vector<size_t> Descent::most_promising(const FitPoint& point) {
  constexpr size_t kMostTried = 8;
  const FitSize size{size_.rows, 1, kLowPrice};
  std::map<size_t, std::vector<Move>> by_unknown;
  for (const Move& move : moves_within(point, 32))
    if (point.ratios[move.unknown] == 1) by_unknown[move.unknown].push_back(move);
  std::multimap<double, std::pair<size_t, std::vector<double>>> guessed;
  for (const auto& [unknown, moves] : by_unknown)
    if (const Selection alone = select_moves(point.residuals, point.ratios, moves, size);
        alone.ratios[unknown] != 1)
      guessed.emplace(alone.cost, std::pair{unknown, alone.ratios});
  while (guessed.size() > kMostTried) guessed.erase(std::prev(guessed.end()));
  std::multimap<double, size_t> simulated;
  for (const auto& [guess, move] : guessed)
    simulated.emplace(cost_of(trials_.residuals(move.second), move.second, size), move.first);
  const double without = cost_of(point.residuals, point.ratios, size);
  std::vector<size_t> best;
  for (const auto& [cost, unknown] : simulated)
    if (cost < without - kNegligible) best.push_back(unknown);
  return best;
}

std::optional<FitPoint> Descent::best_without(size_t unknown, const FitPoint& best) {
  const auto is_its = [&](const Move& move) { return move.unknown == unknown; };
  // By the linear model at either end, which is generous since that is rough so far from its point.
  const auto may_do_without = [&](FitPoint point) {
    constexpr double kPlainlyWorse = 20;
    const double with_it = select_moves(point.residuals, point.ratios, point.moves, size_).cost;
    for (const Move& move : point.moves)
      if (is_its(move) && move.ratio == 1 && move.slope.empty())
        for (size_t i = 0; i < move.shift.size(); ++i) point.residuals[i] += move.shift[i];
    point.ratios[unknown] = 1;
    std::erase_if(point.moves, is_its);
    return select_moves(point.residuals, point.ratios, point.moves, size_).cost < with_it + kPlainlyWorse;
  };
  if (!may_do_without(start_) && !may_do_without(best)) return std::nullopt;
  FitPoint point = start_;
  std::erase_if(point.moves, is_its);
  descend(point);
  return point;
}

}  // namespace ptolab::validation
