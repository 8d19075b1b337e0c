// Forward selection in a weighted least-squares model of log(simulated / measured).
#include "experiments/compare/mispricing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <span>

#include "experiments/compare/distributions.h"
#include "experiments/compare/factors.h"

namespace ptolab {
namespace {

/// The chance that noise alone has any choice named,
constexpr double kFalseNaming = 0.002;
/// and that errors beyond noise which have nothing to do with the choices do.
constexpr double kChanceNaming = 0.1;
/// Errors that noise would reach with such a chance are noise, or are not.
constexpr double kLikeNoise = 0.1, kUnlikeNoise = 0.002;
constexpr size_t kMostTerms = 3;
/// In units of -2 log likelihood: what a parameter has to gain, and how near a rival explanation may come.
constexpr double kParameterCost = 4;

using RowVector = std::vector<double>;

double dot_of(const RowVector& a, const RowVector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void remove_from(RowVector& vector, const RowVector& unit) {
  const double share = dot_of(vector, unit);
  for (size_t i = 0; i < vector.size(); ++i) vector[i] -= share * unit[i];
}

double log_error_of(const ComparedRow& row) {
  return std::log(row.time.simulated_us) - std::log(row.time.measured_us);
}

/// The errors, in standard errors, less what some terms explain.
struct ErrorFit {
  RowVector left;
  std::vector<RowVector> basis;  ///< Orthonormal.

  double squares() const { return dot_of(left, left); }
  double freedom() const { return static_cast<double>(left.size() - basis.size()); }
  double variance() const { return freedom() > 0 ? squares() / freedom() : 0; }

  void add(RowVector column) {
    const double before = dot_of(column, column);
    for (const RowVector& unit : basis) remove_from(column, unit);
    const double after = dot_of(column, column);
    if (!(after > 1e-12 * before)) return;
    for (double& each : column) each /= std::sqrt(after);
    remove_from(left, column);
    basis.push_back(std::move(column));
  }

  /// As -2 log likelihood, if what is left is noise or else a scatter of its own.
  double cost() const {
    const auto count = static_cast<double>(left.size());
    const double scatter = std::max(1.0, squares() / count);
    return count * std::log(scatter) + squares() / scatter +
           kParameterCost * static_cast<double>(basis.size());
  }
};

struct FitStep {
  const FactorTerm* term;
  ErrorFit fit;  ///< With this term and those before it.
  double gain, parameters;
};

class MispricingSearch {
 public:
  MispricingSearch(const std::vector<ComparedRow>& rows, const MeasuredNoise& noise)
      : rows_(rows), noise_(noise), factors_(factors_of(rows)), terms_(terms_of(factors_)) {
    RowVector common;
    for (const ComparedRow& row : rows) {
      plain_.left.push_back(log_error_of(row) / row.standard_error);
      common.push_back(1 / row.standard_error);
    }
    plain_.add(common);
  }

  /// Returns by how much the standard errors were too small.
  double conclude(Ranking& ranking) const {
    std::vector<FitStep> named = explanation({});
    // The slow rows are often those of one choice, and then the choice says more.
    if (std::optional<FitStep> by_time = best_step(plain_, {&time_term_, 1})) {
      std::vector<FitStep> other = explanation({std::move(*by_time)});
      if (fit_of(other).cost() + 3 * kParameterCost < fit_of(named).cost()) named = std::move(other);
    }
    const ErrorFit& fit = fit_of(named);
    const double widening = std::sqrt(noise_variance(fit));
    for (const FitStep& step : named) {
      const auto known =
          std::ranges::find(ranking.mispriced, step.term->factor->kind, &MispricedChoice::kind);
      if (step.term == &time_term_)
        ranking.follows_time = true;
      else if (known == ranking.mispriced.end())
        ranking.mispriced.push_back(describe(step, named, widening));
      else
        known->explained_percent += 100 * step.gain / plain_.squares();
    }
    std::ranges::stable_sort(ranking.mispriced, std::greater(), &MispricedChoice::explained_percent);
    if (chance_of_noise(fit) > kUnlikeNoise) return widening;
    double squares = 0;
    for (size_t i = 0; i < rows_.size(); ++i) squares += std::pow(fit.left[i] * rows_[i].standard_error, 2);
    ranking.unexplained_percent = 100 * std::sqrt(squares / fit.freedom());
    if (const std::optional<FitStep> nearest = best_step(plain_, terms_);
        named.empty() && nearest && nearest->gain > plain_.squares() / 3)
      ranking.suspect = describe(*nearest, {}, widening);
    return widening;
  }

 private:
  const ErrorFit& fit_of(const std::vector<FitStep>& steps) const {
    return steps.empty() ? plain_ : steps.back().fit;
  }

  /// Goes on from `steps`, as far as that convinces.
  std::vector<FitStep> explanation(std::vector<FitStep> steps) const {
    while (steps.size() < kMostTerms) {
      std::optional<FitStep> step = best_step(fit_of(steps), terms_);
      if (!step) break;
      steps.push_back(std::move(*step));
    }
    // Two faults hide each other, so the longest explanation is judged first.
    while (!steps.empty() && !convinces(steps)) steps.pop_back();
    return steps;
  }

  ErrorFit with(ErrorFit fit, const FactorTerm& term) const {
    for (const std::vector<double>& by_value : term.columns) {
      RowVector column;
      for (size_t i = 0; i < rows_.size(); ++i)
        column.push_back(by_value[term.factor->value_of_row[i]] / rows_[i].standard_error);
      fit.add(std::move(column));
    }
    return fit;
  }

  std::optional<FitStep> best_step(const ErrorFit& before, std::span<const FactorTerm> terms) const {
    std::optional<FitStep> best;
    for (const FactorTerm& term : terms) {
      ErrorFit fit = with(before, term);
      const double parameters = before.freedom() - fit.freedom(), gain = before.squares() - fit.squares();
      // A term with about as many parameters as there are rows would explain anything.
      if (parameters == 0 || fit.freedom() < std::max(1.0, parameters / 2)) continue;
      if (!best || fit.cost() < best->fit.cost()) best = {&term, std::move(fit), gain, parameters};
    }
    return best;
  }

  /// The other kinds that could take the step's place among those that are named.
  std::vector<std::string> rivals_of(const FitStep& step, std::span<const FitStep> named) const {
    ErrorFit rest = plain_;
    for (const FitStep& other : named)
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

  MispricedChoice describe(const FitStep& step, std::span<const FitStep> named, double widening) const {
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
        factor.kind, factor.choice, {}, 100 * step.gain / plain_.squares(), rivals_of(step, named)};
    const double reach = widening * t_quantile(0.025, noise_.freedom);
    for (size_t i = 0; i < sums.size(); ++i) {
      const auto [count, errors, variances] = sums[i];
      const double mean = errors / count, margin = reach * std::sqrt(variances) / count;
      choice.values.push_back({factor.values[i],
                               count,
                               100 * std::expm1(mean),
                               {100 * std::expm1(mean - margin), 100 * std::expm1(mean + margin)}});
    }
    return choice;
  }

  const std::vector<ComparedRow>& rows_;
  const MeasuredNoise noise_;
  const std::vector<ChoiceFactor> factors_;
  ChoiceFactor time_;
  const FactorTerm time_term_ = time_term(rows_, time_);
  const std::vector<FactorTerm> terms_;
  ErrorFit plain_;  ///< With only the error that all rows share.
};

}  // namespace

void find_mispricing(std::vector<ComparedRow>& rows, Ranking& ranking) {
  const double widening = MispricingSearch(rows, ranking.noise).conclude(ranking);
  ranking.noise.percent *= widening;
  for (ComparedRow& row : rows) row.standard_error *= widening;
}

}  // namespace ptolab
