// Forward selection in a weighted least-squares model of log(simulated / measured).
#include "experiments/compare/mispricing.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "experiments/compare/distributions.h"
#include "experiments/compare/error_fit.h"

namespace ptolab {
namespace {

/// The chance that noise alone has any choice named,
constexpr double kFalseNaming = 0.002;
/// and that errors beyond noise which have nothing to do with the choices do.
constexpr double kChanceNaming = 0.1;
/// Errors that noise would reach with such a chance are noise, or are not.
constexpr double kLikeNoise = 0.1, kUnlikeNoise = 0.002;
constexpr size_t kMostTerms = 3;
/// As kParameterCost: for the choice of one term among many, and for a factor that could have been any.
constexpr double kNamingCost = 6, kFactorCost = 7;
/// A floor is of one problem's variants, and is slow to find among more rows.
constexpr size_t kMostRowsForFloor = 500;

struct FitStep {
  const FactorTerm* term;
  ErrorFit fit;  ///< With this term and those before it.
  double gain, parameters;
};

struct Explanation {
  std::optional<TimeShape> shape;
  ErrorFit common;  ///< Before any choice is blamed.
  std::vector<FitStep> steps;

  const ErrorFit& fit() const { return steps.empty() ? common : steps.back().fit; }
};

class MispricingSearch {
 public:
  MispricingSearch(const std::vector<ComparedRow>& rows, const MeasuredNoise& noise)
      : rows_(rows), noise_(noise), factors_(factors_of(rows)), terms_(terms_of(factors_)) {}

  /// Returns by how much the standard errors were too small.
  double conclude(Ranking& ranking) const {
    // The slow rows are often those of one choice, so an error that follows the time looks like that
    // choice's.
    const Explanation by_choices = explanation({.common = plain_});
    std::optional<Explanation> by_time;
    for (const bool has_floor : {false, true}) {
      if (rows_.size() < (has_floor ? 5U : 3U) || (has_floor && rows_.size() > kMostRowsForFloor)) break;
      Explanation other = explanation_by_time(has_floor);
      if (!by_time || price_of(other) < price_of(*by_time)) by_time = std::move(other);
    }
    const bool is_by_time = by_time && price_of(*by_time) < price_of(by_choices) &&
                            (!by_choices.steps.empty() || follows_time(*by_time));
    const Explanation& chosen = is_by_time ? *by_time : by_choices;
    const std::vector<FitStep>& named = chosen.steps;
    const ErrorFit& fit = chosen.fit();
    if (is_by_time) ranking.follows_time = common_error(chosen);
    const double widening = std::sqrt(noise_variance(fit));
    for (const FitStep& step : named) {
      const auto known =
          std::ranges::find(ranking.mispriced, step.term->factor->kind, &MispricedChoice::kind);
      if (known == ranking.mispriced.end())
        ranking.mispriced.push_back(describe(step, chosen, widening));
      else
        known->explained_percent += 100 * step.gain / plain_.squares();
    }
    std::ranges::stable_sort(ranking.mispriced, std::greater(), &MispricedChoice::explained_percent);
    if (by_time && by_time->steps.empty() && !is_by_time && ranking.mispriced.size() == 1 &&
        by_time->fit().cost() < fit.cost() + kParameterCost)
      ranking.mispriced[0].or_kinds.emplace_back("offset");
    if (chance_of_noise(fit) > kUnlikeNoise) return widening;
    double squares = 0;
    for (size_t i = 0; i < rows_.size(); ++i) squares += std::pow(fit.left[i] * rows_[i].standard_error, 2);
    ranking.unexplained_percent = 100 * std::sqrt(squares / fit.freedom());
    if (const std::optional<FitStep> nearest = best_step(chosen.common);
        named.empty() && nearest && nearest->gain > plain_.squares() / 3)
      ranking.suspect = describe(*nearest, chosen, widening);
    return widening;
  }

 private:
  /// Adds terms, as far as that convinces.
  Explanation explanation(Explanation found) const {
    while (found.steps.size() < kMostTerms) {
      std::optional<FitStep> step = best_step(found.fit());
      if (!step) break;
      found.steps.push_back(std::move(*step));
    }
    // Two faults hide each other, so the longest explanation is judged first.
    while (!found.steps.empty() && !convinces(found.steps)) found.steps.pop_back();
    return found;
  }

  Explanation explanation_by_time(bool has_floor) const {
    const auto beside = [&](std::span<const FactorTerm* const> terms) {
      const TimeShape shape = best_shape(rows_, terms, has_floor);
      return Explanation{shape, shaped_fit(rows_, shape)};
    };
    Explanation alone = beside({});
    const Explanation first = explanation(alone);
    if (first.steps.empty()) return alone;
    // The first shape took up some of the choices' errors.
    std::vector<const FactorTerm*> terms;
    for (const FitStep& step : first.steps) terms.push_back(step.term);
    Explanation second = explanation(beside(terms));
    return !second.steps.empty() && price_of(second) < price_of(alone) ? second : alone;
  }

  bool is_only_offset(const Explanation& found) const {
    return found.shape && found.shape->floor_us == 0 && found.steps.empty() &&
           offset_.cost() < found.fit().cost() + kParameterCost;
  }

  /// Whether it leaves some row without an error, so that it needs no common factor.
  bool has_exact_row(const ErrorFit& fit) const {
    constexpr double kReach = 2.5;
    for (size_t i = 0; i < rows_.size(); ++i) {
      double variance = 0;
      for (const std::vector<double>& unit : fit.basis) variance += unit[i] * unit[i];
      const double fitted = log_error_of(rows_[i]) / rows_[i].standard_error - fit.left[i];
      if (fitted * fitted < kReach * kReach * variance) return true;
    }
    return false;
  }

  /// Of two explanations that fit alike, the one that needs less luck is cheaper.
  double price_of(const Explanation& found) const {
    const bool needs_factor = found.shape ? !is_only_offset(found) : !has_exact_row(found.fit());
    return found.fit().cost() + kNamingCost * static_cast<double>(found.steps.size()) +
           (needs_factor ? kFactorCost + stretch_cost(found) : 0);
  }

  /// A large factor that a large negative offset happens to cancel would only widen the rows' gaps.
  double stretch_cost(const Explanation& found) const {
    constexpr double kUsualShift = 0.2;
    if (!found.shape || found.shape->shift_us >= 0) return 0;
    const double share = found.shape->shift_us / rows_[0].time.simulated_us;
    return std::min(kFactorCost, std::pow(share / kUsualShift, 2));
  }

  bool follows_time(const Explanation& found) const {
    const ErrorFit& fit = found.fit();
    const double parameters = fit.parameters() - plain_.parameters();
    const double gain = (plain_.squares() - fit.squares()) / parameters;
    return f_tail(gain / noise_variance(fit), parameters, noise_.freedom) < kFalseNaming &&
           f_tail(gain / fit.variance(), parameters, fit.freedom()) < kChanceNaming;
  }

  CommonError common_error(const Explanation& found) const {
    if (!is_only_offset(found)) return common_error_of(rows_, found.shape.value_or(TimeShape()));
    // Every row gives the same offset, once what is left of its error is taken out.
    const TimePair& time = rows_[0].time;
    return {1, time.measured_us * (1 + offset_.left[0] * rows_[0].standard_error) - time.simulated_us};
  }

  ErrorFit with(ErrorFit fit, const FactorTerm& term) const {
    fit.add(term, rows_);
    return fit;
  }

  std::optional<FitStep> best_step(const ErrorFit& before) const {
    std::optional<FitStep> best;
    for (const FactorTerm& term : terms_) {
      ErrorFit fit = with(before, term);
      const double parameters = before.freedom() - fit.freedom(), gain = before.squares() - fit.squares();
      // A term with about as many parameters as there are rows would explain anything.
      if (parameters == 0 || fit.freedom() < std::max(1.0, parameters / 2)) continue;
      if (!best || fit.cost() < best->fit.cost()) best = {&term, std::move(fit), gain, parameters};
    }
    return best;
  }

  /// The other kinds that could take the step's place among those that are named.
  std::vector<std::string> rivals_of(const FitStep& step, const Explanation& found) const {
    ErrorFit rest = found.common;
    for (const FitStep& other : found.steps)
      if (other.term != step.term) rest = with(std::move(rest), *other.term);
    const double most = with(rest, *step.term).cost() + kParameterCost;
    std::set<std::string> kinds;
    for (const FactorTerm& term : terms_)
      if (term.factor->kind != step.term->factor->kind && with(rest, term).cost() < most)
        kinds.insert(term.factor->kind);
    return {kinds.begin(), kinds.end()};
  }

  /// In squared standard errors.
  double noise_variance(const ErrorFit& fit) const {
    if (noise_.source != NoiseSource::Assumed) return 1;
    return std::clamp(fit.variance(), 1.0, std::pow(kMostAssumedPercent / kLeastAssumedPercent, 2));
  }

  double chance_of_noise(const ErrorFit& fit) const {
    return f_tail(fit.variance() / noise_variance(fit), fit.freedom(), noise_.freedom);
  }

  /// Each term has to stand out from the noise, and from whatever else is left.
  bool convinces(std::span<const FitStep> steps) const {
    const ErrorFit& fit = steps.back().fit;
    const auto tries = static_cast<double>(terms_.size() + 1);
    return std::ranges::all_of(steps, [&](const FitStep& step) {
      const double gain = step.gain / step.parameters;
      const bool is_above_scatter =
          tries * f_tail(gain / fit.variance(), step.parameters, fit.freedom()) < kChanceNaming;
      // Each further term is one more chance to fit the rest by luck.
      return tries * f_tail(gain / noise_variance(fit), step.parameters, noise_.freedom) < kFalseNaming &&
             (is_above_scatter || (steps.size() == 1 && chance_of_noise(fit) > kLikeNoise));
    });
  }

  MispricedChoice describe(const FitStep& step, const Explanation& found, double widening) const {
    const ChoiceFactor& factor = *step.term->factor;
    struct Sums {
      int count = 0;
      double errors = 0, variances = 0;
    };
    std::vector<Sums> sums(factor.values.size());
    for (size_t i = 0; i < rows_.size(); ++i) {
      Sums& own = sums[factor.value_of_row[i]];
      own = {own.count + 1, own.errors + log_error_of(rows_[i]),
             own.variances + std::pow(rows_[i].standard_error, 2)};
    }
    MispricedChoice choice{
        factor.kind, factor.choice, {}, 100 * step.gain / plain_.squares(), rivals_of(step, found)};
    const double reach = widening * t_quantile(kIntervalTail, noise_.freedom);
    for (size_t i = 0; i < sums.size(); ++i) {
      const auto [count, errors, variances] = sums[i];
      const double mean = errors / count, margin = reach * std::sqrt(variances) / count;
      choice.values.push_back({factor.values[i],
                               count,
                               percent_of(mean),
                               {percent_of(mean - margin), percent_of(mean + margin)}});
    }
    return choice;
  }

  const std::vector<ComparedRow>& rows_;
  const MeasuredNoise noise_;
  const std::vector<ChoiceFactor> factors_;
  const std::vector<FactorTerm> terms_;
  const ErrorFit plain_ = plain_fit(rows_), offset_ = offset_fit(rows_);
};

}  // namespace

void find_mispricing(std::vector<ComparedRow>& rows, Ranking& ranking) {
  const double widening = MispricingSearch(rows, ranking.noise).conclude(ranking);
  ranking.noise.percent *= widening;
  for (ComparedRow& row : rows) row.standard_error *= widening;
}

}  // namespace ptolab
