#include "experiments/profile/row_operators.h"

#include <algorithm>

#include "experiments/profile/shaped_operators.h"

namespace ptolab::profiling {
namespace {

using Element::F32;

Flow along_rows(Op op, const Flow& x) { return x.graph->node(op, {x, x.graph->integers({-1})}); }

Graph& on_last_axis(Graph& g) {
  if (g.shape(0).empty()) fail("its input has no axis");
  if (g.shape(0).size() > 1) g.assume("it works along the last axis");
  return g;
}

/// Over the axes that the weights have. A bias follows them.
Flow normalised(Graph& g, Op op, const Flow& x, size_t weights) {
  const Lengths& shape = g.shape(weights);
  if (shape.empty()) fail("the row gives no weights, so not the axes to normalise");
  const auto axes =
      shape.end() - std::find_if(shape.begin(), shape.end() - 1, [](int64_t n) { return n != 1; });
  std::vector<Flow> operands{g.cast(x, F32), g.wide(weights)};
  if (op == "LayerNormalization" && g.has(weights + 1)) operands.push_back(g.wide(weights + 1));
  return g.node(op, operands, fmt::format("axis = -{}", axes));
}

void norm(Graph& g, Op op, size_t weights) {
  if (g.results().size() > 1) g.assume("its statistics for each row are not stored");
  g.give(normalised(g, op, g.input(0), weights));
}

Flow residual_sum(Graph& g) { return g.cast(g.node("Add", alike(g, 2)), g.element(0)); }

void add_and_norm(Graph& g, Op op, size_t sum_output) {
  g.assume("its statistics for each row are not stored");
  const Flow sum = residual_sum(g);
  g.give(normalised(g, op, sum, 2));
  if (g.results().empty() || (g.results().size() > sum_output && !g.result_shape(sum_output).empty()))
    g.give(sum, sum_output);
}

void give_quantised(Graph& g, const Flow& x, size_t scale_output) {
  constexpr double kLargestByte = 127;
  const Flow scale = along_rows("ReduceMax", call("Abs", x)) * (1 / kLargestByte);
  g.give(call("Round", x / scale), 0, Element::I8);
  g.give(g.node("Squeeze", {scale, g.integers({-1})}), scale_output, F32);
}

}  // namespace

void softmax(Graph& g, Op op) { g.give(call(op, on_last_axis(g).input(0))); }

void masked_softmax(Graph& g, Op op) {
  constexpr double kMasked = -10000;
  const Flow scaled = g.wide(0) * kAnyFactor;
  g.give(call(op, g.node("Where", {g.input(1), g.number(F32, kMasked), scaled})));
}

void softmax_gradient(Graph& g, Op) {
  const Flow y = on_last_axis(g).wide(0), gradient = g.wide(1);
  g.give((gradient - along_rows("ReduceSum", gradient * y)) * y);
}

void log_softmax_gradient(Graph& g, Op) {
  const Flow gradient = on_last_axis(g).wide(0), y = call("Exp", g.wide(1));
  g.give(gradient - y * along_rows("ReduceSum", gradient));
}

void gated(Graph& g, Op) {
  const Lengths& shape = g.shape(0);
  if (g.results().empty() || shape.empty()) on_last_axis(g);
  int64_t axis = std::ssize(shape) - 1;
  while (axis > 0 && !g.results().empty() && g.result_shape().size() == shape.size() &&
         g.result_shape()[axis] == shape[axis])
    --axis;
  if (shape[axis] % 2 != 0) fail("its input has {} elements along the axis that it halves", shape[axis]);
  const int64_t half = shape[axis] / 2;
  const Flow gate = swish(g.cast(slice_of(g.input(0), axis, 0, half), F32));
  g.give(gate * g.cast(slice_of(g.input(0), axis, half, half), F32));
}

void rotary(Graph& g, Op) {
  if (g.shape(0).empty()) fail("its input has no axis");
  g.assume("it rotates the two halves of a head");
  const int64_t half = g.shape(0).back() / 2;
  const auto part = [&](size_t input, int64_t which) {
    return g.cast(slice_of(g.input(input), -1, which * half, half), F32);
  };
  const std::vector<Flow> low{part(0, 0), part(1, 0), part(2, 0)}, high{part(0, 1), part(1, 1), part(2, 1)};
  const Flow first = g.cast(low[0] * low[1] - high[0] * low[2], g.element(0));
  g.give(g.node("Concat", {first, g.cast(high[0] * high[1] + low[0] * high[2], g.element(0))}, "axis = -1"));
}

void quantise(Graph& g, Op) {
  if (g.has(2)) fail("the row does not say which rows are in which group");
  give_quantised(g, g.has(1) ? g.wide(0) * g.wide(1) : g.wide(0), 1);
}

void add_norm_and_quantise(Graph& g, Op op) {
  if (g.has(4)) fail("it has a second scale for smoothing");
  const Flow sum = residual_sum(g), y = normalised(g, op, sum, 2);
  give_quantised(g, g.has(3) ? y * g.wide(3) : y, 3);
  g.give(sum, 2);
}

void rms_norm(Graph& g, Op) { norm(g, "RMSNormalization", 1); }

void layer_norm(Graph& g, Op) { norm(g, "LayerNormalization", 1); }

/// Its second input is the shape to normalise.
void layer_norm_with_shape(Graph& g, Op) { norm(g, "LayerNormalization", 2); }

void add_rms_norm(Graph& g, Op) { add_and_norm(g, "RMSNormalization", 2); }

void add_layer_norm(Graph& g, Op) { add_and_norm(g, "LayerNormalization", 3); }

void running_sums(Graph& g, Op) {
  const Flow x = on_last_axis(g).input(0);
  g.give(g.node("CumSum", {x, g.integers({-1})}));
}

void gather_elements(Graph& g, Op) {
  on_last_axis(g).assume("its indices are random");
  g.give({&g, g.node("GatherElements", {g.input(0), g.input(1)}, "axis = -1").name, g.element(0)});
}

}  // namespace ptolab::profiling
