// MatMul and its kin. A row says neither which operand is transposed, nor how much of a block is padding.
#include <fmt/format.h>

#include <numeric>

#include "experiments/profile/shaped_operators.h"
#include "support/arithmetic.h"

namespace ptolab::profiling {
namespace {

/// A length as listed: rounded up to whole blocks of `unit`.
struct Side {
  int64_t length = 0, unit = 1;
};

struct Matrices {
  Lengths batch;
  std::array<Side, 2> sides;  ///< Rows and columns.
  bool is_blocked = false;
};

Matrices matrices_of(const ListedTensor& tensor) {
  constexpr int64_t kLongest = INT32_MAX;
  const Lengths& shape = tensor.shape;
  const bool is_blocked = tensor.format.starts_with("fractal_nz");
  if (!is_blocked && !tensor.format.empty()) fail("it has an operand in the format {:.40}", tensor.format);
  const auto rank = is_blocked ? 4 : 2;
  if (std::ssize(shape) < rank || std::ranges::min(shape) < 1 || std::ranges::max(shape) > kLongest)
    fail("{} is no matrix that can be multiplied", shape_text(shape));
  const auto last = shape.end() - rank;
  // NZ lists the columns of blocks, the rows of blocks, and the rows and columns of one block.
  if (is_blocked)
    return {{shape.begin(), last}, {{{last[1] * last[2], last[2]}, {last[0] * last[3], last[3]}}}, true};
  return {{shape.begin(), last}, {{{last[0]}, {last[1]}}}};
}

std::optional<int64_t> common_length(const Side& a, const Side& b) {
  const int64_t least = std::min(a.length, b.length);
  const bool agree = round_up(least, a.unit) == a.length && round_up(least, b.unit) == b.length;
  return agree ? std::optional(least) : std::nullopt;
}

struct Orientation {
  bool turns_a = false, turns_b = false;
  int64_t m = 0, n = 0, k = 0;
};

std::vector<Orientation> orientations(const Matrices& a, const Matrices& b,
                                      const std::optional<Matrices>& c) {
  std::vector<Orientation> found;
  for (const size_t turns_a : {0U, 1U}) {
    for (const size_t turns_b : {0U, 1U}) {
      const Side &rows = a.sides[turns_a], &cols = b.sides[1 - turns_b];
      const auto m = common_length(rows, c ? c->sides[0] : rows),
                 n = common_length(cols, c ? c->sides[1] : cols);
      const auto k = common_length(a.sides[1 - turns_a], b.sides[turns_b]);
      if (m && n && k) found.push_back({turns_a == 1, turns_b == 1, *m, *n, *k});
    }
  }
  return found;
}

struct Product {
  Flow sums;
  int64_t m = 0, n = 0;
};

/// Of the first two inputs.
Product product_in(OperatorGraph& graph, Element sum) {
  const Matrices a = matrices_of(graph.listed(0)), b = matrices_of(graph.listed(1));
  std::optional<Matrices> c;
  if (!graph.results().empty()) c = matrices_of(graph.results()[0]);
  const std::vector<Orientation> found = orientations(a, b, c);
  if (found.empty()) fail("its shapes are those of no product, with or without transposing");
  const Orientation& chosen = found[0];
  if (found.size() > 1)
    graph.assume(chosen.turns_a   ? "the first operand is transposed"
                 : chosen.turns_b ? "the second operand is transposed"
                                  : "neither operand is transposed");
  if (a.is_blocked || b.is_blocked || (c && c->is_blocked)) graph.assume("operands in NZ blocks lie in rows");

  const auto factor = [&](size_t index, Lengths shape, bool turns, int64_t rows, int64_t cols) {
    shape.insert(shape.end(), {turns ? cols : rows, turns ? rows : cols});
    Flow x = graph.cast(graph.input(index, shape, graph.element(index)), sum);
    if (!turns) return x;
    Lengths order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.back(), order[order.size() - 2]);
    return graph.node("Transpose", {x}, "perm = " + shape_text(order));
  };
  const Flow left = factor(0, a.batch, chosen.turns_a, chosen.m, chosen.k);
  const Flow right = factor(1, b.batch, chosen.turns_b, chosen.k, chosen.n);
  return {graph.node("MatMul", {left, right}), chosen.m, chosen.n};
}

/// A bias has no padding, though the product may.
Flow row_vector(OperatorGraph& graph, size_t index, const Product& product, Element type) {
  Lengths shape = graph.shape(index);
  if (!graph.listed(1).format.empty() && !shape.empty() && shape.back() > 1) shape.back() = product.n;
  return graph.input(index, shape, type);
}

void give_product(OperatorGraph& graph, const Flow& y) {
  graph.results().empty() || graph.results()[0].format.empty() ? graph.give(y) : graph.give_dense(y);
}

}  // namespace

void write_product(OperatorGraph& graph, std::string_view) {
  const Element sum = is_float(graph.element(0)) ? Element::F32 : Element::I32;
  const Product product = product_in(graph, sum);
  give_product(graph, graph.has(2)
                          ? product.sums + graph.cast(row_vector(graph, 2, product, graph.element(2)), sum)
                          : product.sums);
}

void write_quantised_product(OperatorGraph& graph, std::string_view) {
  constexpr size_t kScale = 2, kTokenScale = 5;
  if (graph.element(0) != Element::I8 || graph.element(1) != Element::I8) fail("its factors are not int8");
  if (!graph.result_element()) fail("the row gives no type for its output");
  const Product product = product_in(graph, Element::I32);
  // Some profilers keep the places of an absent offset and bias, and some do not.
  std::optional<size_t> token_scale;
  std::vector<size_t> addends;
  for (size_t i = kScale + 1; i < graph.inputs(); ++i) {
    if (!graph.has(i)) continue;
    const bool suits_tokens = graph.element(i) == Element::F32 && graph.shape(i) == Lengths{product.m};
    if (suits_tokens && (graph.inputs() > kTokenScale ? i == kTokenScale : i + 1 == graph.inputs()))
      token_scale = i;
    else
      addends.push_back(i);
  }
  if (token_scale && token_scale != kTokenScale && product.m == product.n)
    graph.assume("its last input is a scale for each row");

  Flow y = product.sums;
  for (const size_t i : addends)
    if (graph.element(i) == Element::I32) y = y + row_vector(graph, i, product, Element::I32);
  if (graph.result_element() == Element::I32) return give_product(graph, y);
  // A scale of 64 bits is an f32 packed for the cube core's store.
  const Element scale = is_float(graph.element(kScale)) ? graph.element(kScale) : Element::F32;
  y = graph.cast(y, Element::F32);
  y = y * graph.cast(row_vector(graph, kScale, product, scale), Element::F32);
  if (token_scale) y = y * graph.input(*token_scale, {product.m, 1}, Element::F32);
  for (const size_t i : addends)
    if (graph.element(i) != Element::I32)
      y = y + graph.cast(row_vector(graph, i, product, graph.element(i)), Element::F32);
  give_product(graph, y);
}

}  // namespace ptolab::profiling
