#include "compiler/graph/operators/contraction_order.h"

#include <gtest/gtest.h>

#include <random>

namespace ptolab::graphs {
namespace {

/// Matrix i of a chain has the labels i and i + 1.
double multiplies_for_chain(const std::vector<double>& sides) {
  std::vector<LabelSet> matrices;
  for (size_t i = 0; i + 1 < sides.size(); ++i) matrices.push_back(LabelSet{3} << i);
  const ContractionOrder order = order_contractions(matrices, 1 | LabelSet{1} << matrices.size(), sides);
  EXPECT_EQ(order.steps.size(), matrices.size() - 1);
  return order.multiplies;
}

/// The textbook's dynamic programme, which multiplies only neighbours.
double best_bracketing(const std::vector<double>& sides) {
  const size_t count = sides.size() - 1;
  std::vector cost(count, std::vector<double>(count));
  for (size_t span = 1; span < count; ++span) {
    for (size_t i = 0, j = span; j < count; ++i, ++j) {
      cost[i][j] = 1e300;
      for (size_t k = i; k < j; ++k)
        cost[i][j] =
            std::min(cost[i][j], cost[i][k] + cost[k + 1][j] + sides[i] * sides[k + 1] * sides[j + 1]);
    }
  }
  return cost[0][count - 1];
}

TEST(ContractionOrder, FindsThePublishedOptimum) {
  // Cormen, Leiserson, Rivest and Stein, Introduction to Algorithms, "Matrix-chain multiplication".
  EXPECT_EQ(multiplies_for_chain({30, 35, 15, 5, 10, 20, 25}), 15125);
}

TEST(ContractionOrder, IsExactForFewOperandsAndCloseForMany) {
  std::mt19937 random(1);
  for (size_t count = 2; count <= 20; ++count) {
    std::vector<double> sides(count + 1);
    for (double& side : sides) side = static_cast<double>(2 + random() % 99);
    EXPECT_LE(multiplies_for_chain(sides), best_bracketing(sides) * (count <= kMostOrderedExactly ? 1 : 1.5))
        << count;
  }
}

}  // namespace
}  // namespace ptolab::graphs
