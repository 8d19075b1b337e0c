#include "experiments/compare/error_fit.h"

#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <numeric>

namespace ptolab {
namespace {

/// As logarithms: how far a shift may shrink the shortest time, and grow it beyond the longest.
constexpr double kLeastShifted = -3, kMostShifted = 4;
constexpr int kSearchBits = 26;
constexpr uintmax_t kMostSearchSteps = 60;

double dot_of(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void remove_from(std::vector<double>& vector, const std::vector<double>& unit) {
  const double share = dot_of(vector, unit);
  for (size_t i = 0; i < vector.size(); ++i) vector[i] -= share * unit[i];
}

/// A figure of each row, in its standard errors.
std::vector<double> weighted(const std::vector<ComparedRow>& rows, const auto& figure_of) {
  std::vector<double> column;
  column.reserve(rows.size());
  for (const ComparedRow& row : rows) column.push_back(figure_of(row) / row.standard_error);
  return column;
}

double shaped_us(const ComparedRow& row, TimeShape shape) {
  return std::max(row.time.simulated_us, shape.floor_us) + shape.shift_us;
}

std::vector<double> shaped_errors(const std::vector<ComparedRow>& rows, TimeShape shape) {
  return weighted(
      rows, [&](const ComparedRow& row) { return std::log(shaped_us(row, shape) / row.time.measured_us); });
}

std::vector<double> common_column(const std::vector<ComparedRow>& rows) {
  return weighted(rows, [](const ComparedRow&) { return 1.0; });
}

/// The place and the value.
std::pair<double, double> least_of(const auto& function, double from, double to) {
  uintmax_t steps = kMostSearchSteps;
  return boost::math::tools::brent_find_minima(function, from, to, kSearchBits, steps);
}

}  // namespace

std::pair<double, double> simulated_range(const std::vector<ComparedRow>& rows) {
  const auto [least, most] =
      std::ranges::minmax_element(rows, {}, [](const ComparedRow& row) { return row.time.simulated_us; });
  return {least->time.simulated_us, most->time.simulated_us};
}

double percent_of(double log_ratio) { return 100 * std::expm1(log_ratio); }

double ErrorFit::squares() const { return dot_of(left, left); }

double ErrorFit::cost() const {
  const auto count = static_cast<double>(left.size());
  const double scatter = std::max(1.0, squares() / count);
  return count * std::log(scatter) + squares() / scatter + kParameterCost * parameters();
}

void ErrorFit::add(std::vector<double> column) {
  const double before = dot_of(column, column);
  for (const std::vector<double>& unit : basis) remove_from(column, unit);
  const double after = dot_of(column, column);
  if (!(after > 1e-12 * before)) return;
  for (double& each : column) each /= std::sqrt(after);
  remove_from(left, column);
  basis.push_back(std::move(column));
}

void ErrorFit::add(const FactorTerm& term, const std::vector<ComparedRow>& rows) {
  for (const std::vector<double>& by_value : term.columns)
    add(weighted(rows, [&](const ComparedRow& row) {
      return by_value[term.factor->value_of_row[&row - rows.data()]];
    }));
}

double log_error_of(const ComparedRow& row) {
  return std::log(row.time.simulated_us) - std::log(row.time.measured_us);
}

ErrorFit plain_fit(const std::vector<ComparedRow>& rows) {
  ErrorFit fit{weighted(rows, log_error_of)};
  fit.add(common_column(rows));
  return fit;
}

TimeShape best_shape(const std::vector<ComparedRow>& rows, std::span<const FactorTerm* const> terms,
                     bool has_floor) {
  ErrorFit fit = plain_fit(rows);
  for (const FactorTerm* term : terms) fit.add(*term, rows);
  const std::pair<double, double> range = simulated_range(rows);
  const auto shape_at = [&](double floor_us, double growth) {
    return TimeShape{range.first * std::expm1(growth), floor_us};
  };
  const auto best_growth = [&](double floor_us) {
    const auto squares_at = [&](double growth) {
      fit.left = shaped_errors(rows, shape_at(floor_us, growth));
      for (const std::vector<double>& unit : fit.basis) remove_from(fit.left, unit);
      return fit.squares();
    };
    return least_of(squares_at, kLeastShifted, kMostShifted + std::log(range.second / range.first));
  };
  const auto squares_above = [&](double floor_us) { return best_growth(floor_us).second; };
  const double floor_us = has_floor ? least_of(squares_above, range.first, range.second).first : 0;
  return shape_at(floor_us, best_growth(floor_us).first);
}

ErrorFit shaped_fit(const std::vector<ComparedRow>& rows, TimeShape shape) {
  const ErrorFit fixed = [&] {
    ErrorFit fit{shaped_errors(rows, shape), {}, shape.floor_us > 0 ? 2 : 1};
    fit.add(common_column(rows));
    return fit;
  }();
  // The shift's slope as a column lets it follow the terms that come later. At the end of its range that
  // would take it further, to where the rows' order is reversed.
  ErrorFit free = fixed;
  free.add(weighted(rows, [&](const ComparedRow& row) { return 1 / shaped_us(row, shape); }));
  free.other_parameters -= static_cast<int>(free.basis.size() - fixed.basis.size());
  const auto [least_us, most_us] = simulated_range(rows);
  const bool is_inside = least_us + shape.shift_us > least_us * std::exp(kLeastShifted + 0.1) &&
                         least_us + shape.shift_us < most_us * std::exp(kMostShifted - 0.1);
  return is_inside ? free : fixed;
}

ErrorFit offset_fit(const std::vector<ComparedRow>& rows) {
  ErrorFit fit{weighted(rows, [](const ComparedRow& row) { return row.time.error_percent() / 100; })};
  fit.add(weighted(rows, [](const ComparedRow& row) { return 1 / row.time.measured_us; }));
  return fit;
}

CommonError common_error_of(const std::vector<ComparedRow>& rows, TimeShape shape) {
  const std::vector<double> common = common_column(rows);
  const double factor = std::exp(-dot_of(shaped_errors(rows, shape), common) / dot_of(common, common));
  CommonError error{factor, factor * shape.shift_us};
  if (shape.floor_us > 0) error.floor_us = factor * (shape.floor_us + shape.shift_us);
  return error;
}

}  // namespace ptolab
