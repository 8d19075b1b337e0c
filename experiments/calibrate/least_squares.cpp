#include "experiments/calibrate/least_squares.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace ptolab::validation {
namespace {

/// Wide, since simulated times move in small jumps when the order of events changes.
constexpr double kProbe = 0.04;
constexpr double kLongestStep = 0.5;
/// Residuals beyond this count linearly, so that sources that contradict each other do not rule the fit.
constexpr double kOutlier = 0.05;
constexpr double kNoChange = 1e-7;
constexpr int kDampings = 6;

using Residuals = std::vector<std::vector<double>>;

class Solver {
 public:
  explicit Solver(const FitProblem& problem)
      : problem_(problem),
        point_(problem.least.size()),
        depends_(problem.groups, std::vector<bool>(point_.size(), true)) {}

  FitResult solve() {
    residuals_ = evaluate(point_);
    FitResult result{.matters = std::vector<bool>(point_.size())};
    for (int iteration = 0; iteration < problem_.iterations; ++iteration) {
      // Which bottleneck a case has can change on the way, so now and then every dependence is tried again.
      linearise(iteration % 3 == 0, iteration % 2 == 0 ? kProbe : -kProbe);
      for (const std::vector<bool>& group : depends_)
        for (size_t j = 0; j < point_.size(); ++j) result.matters[j] = result.matters[j] || group[j];
      if (!step() && iteration % 2 == 1) break;
    }
    result.unknowns = point_;
    return result;
  }

 private:
  Residuals evaluate(const std::vector<double>& point) const {
    Residuals residuals;
    for (size_t group = 0; group < problem_.groups; ++group)
      residuals.push_back(problem_.residuals(group, point));
    return residuals;
  }

  double loss(const std::vector<double>& point, const Residuals& residuals) const {
    double sum = 0;
    for (const std::vector<double>& group : residuals)
      for (double r : group) sum += std::abs(r) <= kOutlier ? r * r : kOutlier * (2 * std::abs(r) - kOutlier);
    for (double x : point) sum += std::pow(problem_.pull * x, 2);
    return sum;
  }

  void linearise(bool try_all, double probe) {
    const auto size = static_cast<Eigen::Index>(point_.size());
    const double pull = problem_.pull * problem_.pull;
    curvature_ = pull * Eigen::MatrixXd::Identity(size, size);
    gradient_ = pull * Eigen::Map<Eigen::VectorXd>(point_.data(), size);
    for (size_t group = 0; group < problem_.groups; ++group) {
      const std::vector<double>& here = residuals_[group];
      Eigen::MatrixXd slopes = Eigen::MatrixXd::Zero(size, std::ssize(here));
      for (Eigen::Index j = 0; j < size; ++j) {
        if (!try_all && !depends_[group][j]) continue;
        std::vector<double> moved = point_;
        const bool fits = moved[j] + probe <= problem_.most[j] && moved[j] + probe >= problem_.least[j];
        const double change = fits ? probe : -probe;
        moved[j] += change;
        const std::vector<double> there = problem_.residuals(group, moved);
        for (Eigen::Index i = 0; i < slopes.cols(); ++i) slopes(j, i) = (there[i] - here[i]) / change;
        depends_[group][j] = slopes.row(j).norm() > kNoChange;
      }
      for (Eigen::Index i = 0; i < slopes.cols(); ++i) {
        const double weight = kOutlier / std::max(kOutlier, std::abs(here[i]));
        curvature_ += weight * slopes.col(i) * slopes.col(i).transpose();
        gradient_ += weight * here[i] * slopes.col(i);
      }
    }
  }

  /// Whether some damping gave a better point.
  bool step() {
    double damping = 1e-4;
    for (int attempt = 0; attempt < kDampings; ++attempt, damping *= 8) {
      Eigen::MatrixXd damped = curvature_;
      damped.diagonal().array() += damping;
      const Eigen::VectorXd change = damped.llt().solve(-gradient_);
      std::vector<double> point = point_;
      for (Eigen::Index j = 0; j < change.size(); ++j)
        point[j] = std::clamp(point[j] + std::clamp(change[j], -kLongestStep, kLongestStep),
                              problem_.least[j], problem_.most[j]);
      Residuals residuals = evaluate(point);
      if (loss(point, residuals) >= loss(point_, residuals_)) continue;
      point_ = std::move(point);
      residuals_ = std::move(residuals);
      return true;
    }
    return false;
  }

  const FitProblem& problem_;
  std::vector<double> point_;
  std::vector<std::vector<bool>> depends_;  ///< By group, then unknown.
  Residuals residuals_;
  Eigen::MatrixXd curvature_;
  Eigen::VectorXd gradient_;
};

}  // namespace

FitResult fit_least_squares(const FitProblem& problem) { return Solver(problem).solve(); }

}  // namespace ptolab::validation
