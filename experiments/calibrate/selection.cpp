#include "experiments/calibrate/selection.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace ptolab::validation {
namespace {

/// Residuals beyond this count linearly, so that rows that contradict each other do not rule the fit.
constexpr double kOutlier = 0.05;
/// The noise is estimated as if there were so many more rows with an error of 1%, so few rows prove little.
constexpr double kPriorRows = 4, kPriorSquares = kPriorRows * 0.01 * 0.01;
constexpr double kPriceOfMoving = 2.5;
/// Keeps the equations solvable where two slopes are the same.
constexpr double kRidge = 1e-6;

double weight_of(double residual) { return kOutlier / std::max(kOutlier, std::abs(residual)); }

double misfit_of(double squares, double rows) {
  return (rows + kPriorRows) * std::log(std::max(squares, 0.0) + kPriorSquares);
}

/// The extended Bayesian information criterion: the more have moved, the less one more surprises. A small
/// change is also likelier than a large one.
double price_of(std::span<const double> ratios, size_t candidates) {
  double price = 0, moved = 0;
  for (const double ratio : ratios) {
    if (ratio == 1) continue;
    const double others = static_cast<double>(candidates) - moved++;
    price += kPriceOfMoving + 2 * std::log(std::max(1.0, others / moved)) +
             std::pow(std::log(std::max(ratio, 0.05)), 2);
  }
  return price;
}

class Stepwise {
 public:
  Stepwise(std::span<const double> residuals, std::span<const double> ratios, std::span<const Move> moves,
           FitSize size)
      : ratios_(ratios), moves_(moves), size_(size) {
    Eigen::MatrixXd columns = Eigen::MatrixXd::Zero(std::ssize(residuals), 1 + 2 * std::ssize(moves));
    const auto put = [&](Eigen::Index column, std::span<const double> values) {
      for (Eigen::Index i = 0; i < std::ssize(values); ++i)
        columns(i, column) = std::sqrt(weight_of(residuals[i])) * values[i];
    };
    put(0, residuals);
    for (int m = 0; m < std::ssize(moves); ++m) {
      put(shift_of(m), moves[m].shift);
      put(slope_of(m), moves[m].slope);
    }
    products_ = columns.transpose() * columns;
  }

  Selection search() const {
    Taken start(ratios_.size(), kNone);
    for (int m = 0; m < std::ssize(moves_); ++m)
      if (const Move& move = moves_[m]; move.ratio == ratios_[move.unknown] && move.shift.empty() &&
                                        (start[move.unknown] == kNone || at_rest(m)))
        start[move.unknown] = m;
    // Where many are wrong, no single one is worth its price until the others have moved.
    constexpr double kBargain = 0.25;
    const Selection direct = solve(settled(start)), eager = solve(settled(stepped(start, kBargain)));
    return eager.cost < direct.cost ? eager : direct;
  }

 private:
  /// A move for each unknown.
  using Taken = std::vector<int>;
  static constexpr int kNone = -1;
  static constexpr double kLeastGain = 0.01;

  static Eigen::Index shift_of(int move) { return 1 + 2 * Eigen::Index{move}; }
  static Eigen::Index slope_of(int move) { return 2 + 2 * Eigen::Index{move}; }
  bool at_rest(int move) const { return moves_[move].ratio == 1 && moves_[move].slope.empty(); }

  /// Least squares along the slopes. One that leaves its range is held at the end, and the rest solved again.
  Selection solve(const Taken& taken, double price_factor = 1) const {
    Selection selection{{ratios_.begin(), ratios_.end()}};
    std::vector<std::pair<Eigen::Index, double>> fixed{{0, 1}};
    std::vector<int> free;
    for (const int m : taken) {
      if (m == kNone) continue;
      selection.ratios[moves_[m].unknown] = moves_[m].ratio;
      if (!moves_[m].shift.empty()) fixed.emplace_back(shift_of(m), 1);
      if (!moves_[m].slope.empty()) free.push_back(m);
    }
    while (!free.empty()) {
      const Eigen::VectorXd steps = steps_of(free, fixed);
      const auto is_within = [&](Eigen::Index i) {
        const Move& move = moves_[free[i]];
        return move.ratio + steps[i] >= move.least && move.ratio + steps[i] <= move.most;
      };
      std::vector<int> within;
      for (Eigen::Index i = 0; i < steps.size(); ++i)
        if (is_within(i)) within.push_back(free[i]);
      if (within.size() == free.size()) within.clear();
      for (Eigen::Index i = 0; i < steps.size(); ++i) {
        if (!within.empty() && is_within(i)) continue;
        const Move& move = moves_[free[i]];
        selection.ratios[move.unknown] = std::clamp(move.ratio + steps[i], move.least, move.most);
        fixed.emplace_back(slope_of(free[i]), selection.ratios[move.unknown] - move.ratio);
      }
      free = std::move(within);
    }
    double squares = 0;
    for (const auto& [a, a_times] : fixed)
      for (const auto& [b, b_times] : fixed) squares += a_times * b_times * products_(b, a);
    selection.cost = misfit_of(squares, size_.rows) +
                     size_.price * price_factor * price_of(selection.ratios, size_.candidates);
    return selection;
  }

  Eigen::VectorXd steps_of(const std::vector<int>& free,
                           const std::vector<std::pair<Eigen::Index, double>>& fixed) const {
    Eigen::MatrixXd curvature(free.size(), free.size());
    Eigen::VectorXd descent = Eigen::VectorXd::Zero(std::ssize(free));
    for (Eigen::Index i = 0; i < std::ssize(free); ++i) {
      for (Eigen::Index j = 0; j < std::ssize(free); ++j)
        curvature(j, i) = products_(slope_of(free[j]), slope_of(free[i])) + (i == j ? kRidge : 0);
      for (const auto& [column, times] : fixed) descent[i] -= times * products_(column, slope_of(free[i]));
    }
    return curvature.llt().solve(descent);
  }

  Taken with(Taken taken, int move) const {
    taken[moves_[move].unknown] = move;
    return taken;
  }

  /// Takes the best single move for as long as one gains.
  Taken stepped(Taken taken, double price_factor) const {
    for (double cost = solve(taken, price_factor).cost;;) {
      int best = kNone;
      for (int m = 0; m < std::ssize(moves_); ++m) {
        const double other = solve(with(taken, m), price_factor).cost;
        if (other > cost - kLeastGain) continue;
        cost = other;
        best = m;
      }
      if (best == kNone) return taken;
      taken = with(taken, best);
    }
  }

  bool are_alike(int a, int b) const {
    constexpr double kLeastCosine = 0.3;
    for (const Eigen::Index i : {shift_of(a), slope_of(a)})
      for (const Eigen::Index j : {shift_of(b), slope_of(b)})
        if (std::abs(products_(i, j)) > kLeastCosine * std::sqrt(products_(i, i) * products_(j, j)))
          return true;
    return false;
  }

  /// Also puts one unknown back while it moves another that acts alike.
  Taken settled(Taken taken) const {
    for (bool gained = true; gained;) {
      taken = stepped(taken, 1);
      gained = false;
      double cost = solve(taken).cost;
      for (int back = 0; back < std::ssize(moves_); ++back) {
        const int present = taken[moves_[back].unknown];
        if (!at_rest(back) || present == back) continue;
        const Taken without = with(taken, back);
        for (int m = 0; m < std::ssize(moves_); ++m) {
          if (without[moves_[m].unknown] == m || !(are_alike(present, m) || are_alike(back, m))) continue;
          const double other = solve(with(without, m)).cost;
          if (other > cost - kLeastGain) continue;
          cost = other;
          taken = with(without, m);
          gained = true;
        }
      }
    }
    return taken;
  }

  std::span<const double> ratios_;
  std::span<const Move> moves_;
  FitSize size_;
  Eigen::MatrixXd products_;  ///< Of the residuals and of each move's shift and slope, with each other.
};

}  // namespace

double squares_of(std::span<const double> residuals) {
  double sum = 0;
  for (const double r : residuals)
    sum += std::abs(r) <= kOutlier ? r * r : kOutlier * (2 * std::abs(r) - kOutlier);
  return sum;
}

double cost_of(std::span<const double> residuals, std::span<const double> ratios, FitSize size) {
  return misfit_of(squares_of(residuals), size.rows) + size.price * price_of(ratios, size.candidates);
}

Selection select_moves(std::span<const double> residuals, std::span<const double> ratios,
                       std::span<const Move> moves, FitSize size) {
  return Stepwise(residuals, ratios, moves, size).search();
}

double noise_of(std::span<const double> residuals, FitSize size, size_t fitted) {
  const double freedom = std::max(0.0, size.rows - static_cast<double>(fitted));
  return std::sqrt((squares_of(residuals) + kPriorSquares) / (freedom + kPriorRows));
}

std::vector<double> standard_errors(std::span<const double> residuals,
                                    const std::vector<std::vector<double>>& slopes, double noise) {
  const Eigen::Index size = std::ssize(slopes);
  Eigen::MatrixXd columns = Eigen::MatrixXd::Zero(std::ssize(residuals), size);
  for (Eigen::Index j = 0; j < size; ++j)
    for (Eigen::Index i = 0; i < std::ssize(slopes[j]); ++i)
      columns(i, j) = std::sqrt(weight_of(residuals[i])) * slopes[j][i] / noise;
  Eigen::MatrixXd information = columns.transpose() * columns;
  information.diagonal().array() += 1;
  const Eigen::LLT<Eigen::MatrixXd> factors(information);
  std::vector<double> errors;
  for (Eigen::Index j = 0; j < size; ++j) {
    Eigen::VectorXd unit = Eigen::VectorXd::Zero(size);
    unit[j] = 1;
    const Eigen::VectorXd column = factors.solve(unit);
    errors.push_back(std::sqrt(column[j]));
  }
  return errors;
}

}  // namespace ptolab::validation
