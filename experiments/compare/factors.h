// The ways in which the rows of a comparison differ, as terms of a linear model of their errors.
#pragma once

#include "experiments/compare/compare.h"

namespace ptolab {

/// A choice that has several values among the rows.
struct ChoiceFactor {
  std::string kind, choice;
  std::vector<std::string> values;  ///< Ascending if they are numbers.
  std::vector<size_t> value_of_row;
};

/// One guess at how the error depends on a factor: on one value, on a step or a slope, or on each value.
struct FactorTerm {
  const ChoiceFactor* factor = nullptr;
  std::vector<std::vector<double>> columns;  ///< Each has a number for each value.
};

std::vector<ChoiceFactor> factors_of(const std::vector<ComparedRow>& rows);
std::vector<FactorTerm> terms_of(const std::vector<ChoiceFactor>& factors);

}  // namespace ptolab
