#include "experiments/profile/vendor_operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "experiments/profile/shaped_operators.h"

namespace ptolab::profiling {
namespace {

using Graph = OperatorGraph;
using Op = std::string_view;
using Element::F32, Element::I1;

/// Stands for an attribute that changes the values but not the time.
constexpr double kAnyFactor = 3;

Flow call(Op op, const Flow& x, std::string_view attributes = {}) {
  return x.graph->node(op, {x}, attributes);
}
Flow along_rows(Op op, const Flow& x) { return x.graph->node(op, {x, x.graph->integers({-1})}); }
Flow swish(const Flow& x) { return x * call("Sigmoid", x); }
Flow softplus(const Flow& x) { return call("Log", call("Exp", x) + 1); }

/// The inputs from `first` on, in the type that holds them all.
std::vector<Flow> alike(Graph& g, size_t count, size_t first = 0) {
  Element common = g.element(first);
  for (size_t i = first + 1; i < first + count; ++i) {
    const Element own = g.element(i);
    if (own != common && (is_float(own) || is_float(common))) common = F32;
    if (!is_float(common) && size_of(own) > size_of(common)) common = own;
  }
  std::vector<Flow> operands;
  for (size_t i = first; i < first + count; ++i) operands.push_back(g.cast(g.input(i), common));
  return operands;
}

void unary(Graph& g, Op op) { g.give(call(op, g.input(0))); }
void binary(Graph& g, Op op) { g.give(g.node(op, alike(g, 2))); }
void variadic(Graph& g, Op op) { g.give(g.node(op, alike(g, g.inputs()))); }
void with_attribute(Graph& g, Op op) { g.give(g.node(op, {g.input(0), g.number(g.element(0), kAnyFactor)})); }
Flow compared(Graph& g, Op op) { return {&g, g.node(op, alike(g, 2)).name, I1}; }
void comparison(Graph& g, Op op) { g.give(compared(g, op), 0, I1); }
void filled(Graph& g, const Flow& value, const Lengths& shape) {
  g.give(g.node("Expand", {value, g.integers(shape)}), 0, value.element);
}

void conversion(Graph& g, Op) {
  if (!g.result_element()) fail("the row gives no type for its output");
  g.give(g.input(0));
}

void choice(Graph& g, Op) {
  const std::vector<Flow> x = alike(g, 2, 1);
  g.give(g.node("Where", {g.input(0), x[0], x[1]}), 0, x[0].element);
}

void masked_fill(Graph& g, Op) {
  g.give(g.node("Where", {g.input(1), g.cast(g.input(2), g.element(0)), g.input(0)}));
}

void relu_gradient(Graph& g, Op) {
  const std::vector<Flow> x = alike(g, 2);
  const Flow zero = g.number(x[0].element, 0);
  g.give(g.node("Where", {g.node("Greater", {x[1], zero}), x[0], zero}));
}

void gelu(Graph& g, Op) { g.give(call("Gelu", g.input(0), R"(approximate = "tanh")")); }

void exact_gelu(Graph& g, Op op) {
  g.assume("it is not the tanh approximation");
  unary(g, op);
}

Graph& on_last_axis(Graph& g) {
  if (g.shape(0).empty()) fail("its input has no axis");
  if (g.shape(0).size() > 1) g.assume("it works along the last axis");
  return g;
}

void softmax(Graph& g, Op op) { unary(on_last_axis(g), op); }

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

template <size_t weights>
void norm(Graph& g, Op op) {
  if (g.results().size() > 1) g.assume("its statistics for each row are not stored");
  g.give(normalised(g, op, g.input(0), weights));
}

Flow residual_sum(Graph& g) { return g.cast(g.node("Add", alike(g, 2)), g.element(0)); }

template <size_t sum_output>
void add_and_norm(Graph& g, Op op) {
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

struct VendorOperator {
  std::string_view types;  ///< As the profiler names them.
  void (*write)(Graph&, Op);
  Op op;  ///< ONNX's. If empty, it is the type.
};

/// These take operands in any format: they go element by element, or look at the format themselves.
constexpr VendorOperator kInAnyFormat[] = {
    {"Abs Neg Exp Log Sqrt Reciprocal Floor Ceil Round Sign Relu LeakyRelu Sigmoid Tanh Erf Identity", unary},
    {"TensorMove", unary, "Identity"},
    {"Rint", unary, "Round"},
    {"LogicalNot", unary, "Not"},
    {"Cast", conversion},
    {"Add Sub Mul Div Pow", binary},
    {"AddV2", binary, "Add"},
    {"RealDiv", binary, "Div"},
    {"Maximum", binary, "Max"},
    {"Minimum", binary, "Min"},
    {"LogicalAnd", binary, "And"},
    {"LogicalOr", binary, "Or"},
    {"AddN", variadic, "Sum"},
    {"ClipByValue ClipByValueV2", variadic, "Clip"},
    {"Adds", with_attribute, "Add"},
    {"Muls", with_attribute, "Mul"},
    {"Equal Less Greater", comparison},
    {"LessEqual", comparison, "LessOrEqual"},
    {"GreaterEqual", comparison, "GreaterOrEqual"},
    {"NotEqual", [](Graph& g, Op) { g.give(call("Not", compared(g, "Equal")), 0, I1); }},
    {"Select SelectV2", choice},
    {"MaskedFill", masked_fill},
    {"Rsqrt", [](Graph& g, Op) { g.give(call("Reciprocal", call("Sqrt", g.wide(0)))); }},
    {"Square", [](Graph& g, Op) { g.give(g.input(0) * g.input(0)); }},
    {"Axpy", [](Graph& g, Op) { g.give(g.wide(0) + g.wide(1) * kAnyFactor); }},
    {"AxpyV2", [](Graph& g, Op) { g.give(g.wide(0) + g.wide(1) * g.wide(2)); }},
    {"Addcmul", [](Graph& g, Op) { g.give(g.wide(0) + g.wide(1) * g.wide(2) * g.wide(3)); }},
    {"Addcdiv", [](Graph& g, Op) { g.give(g.wide(0) + g.wide(1) / g.wide(2) * g.wide(3)); }},
    {"Lerp", [](Graph& g, Op) { g.give(g.wide(0) + (g.wide(1) - g.wide(0)) * g.wide(2)); }},
    {"Gelu", gelu},
    {"GeluV2", exact_gelu, "Gelu"},
    {"FastGelu", [](Graph& g, Op) { g.give(g.wide(0) * call("Sigmoid", g.wide(0) * 1.702)); }},
    {"Swish Silu", [](Graph& g, Op) { g.give(swish(g.wide(0))); }},
    {"Softplus", [](Graph& g, Op) { g.give(softplus(g.wide(0))); }},
    {"Mish", [](Graph& g, Op) { g.give(g.wide(0) * call("Tanh", softplus(g.wide(0)))); }},
    {"ReluGrad", relu_gradient},
    {"SigmoidGrad", [](Graph& g, Op) { g.give(g.wide(1) * g.wide(0) * (g.wide(0) * -1 + 1)); }},
    {"TanhGrad", [](Graph& g, Op) { g.give(g.wide(1) * (g.wide(0) * g.wide(0) * -1 + 1)); }},
    {"ZerosLike", [](Graph& g, Op) { filled(g, g.number(g.element(0), 0), g.shape(0)); }},
    {"OnesLike", [](Graph& g, Op) { filled(g, g.number(g.element(0), 1), g.shape(0)); }},
    {"Fills", [](Graph& g, Op) { filled(g, g.number(g.element(0), kAnyFactor), g.shape(0)); }},
    {"Fill", [](Graph& g, Op) { filled(g, g.input(1, {}, g.element(1)), g.result_shape()); }},
    {"MatMul MatMulV2 MatMulV3 BatchMatMul BatchMatMulV2 BatchMatMulV3", write_product},
    {"QuantBatchMatmulV3", write_quantised_product},
};

constexpr VendorOperator kInDenseFormats[] = {
    {"Softmax SoftmaxV2", softmax, "Softmax"},
    {"LogSoftmax LogSoftmaxV2", softmax, "LogSoftmax"},
    {"ScaledMaskedSoftmax", masked_softmax, "Softmax"},
    {"SoftmaxGrad", softmax_gradient},
    {"LogSoftmaxGrad", log_softmax_gradient},
    {"SwiGlu", gated},
    {"RotaryMul RotaryPositionEmbedding", rotary},
    {"RmsNorm", norm<1>, "RMSNormalization"},
    {"LayerNorm LayerNormV3", norm<1>, "LayerNormalization"},
    {"LayerNormV4", norm<2>, "LayerNormalization"},
    {"AddRmsNorm InplaceAddRmsNorm", add_and_norm<2>, "RMSNormalization"},
    {"AddLayerNorm InplaceAddLayerNorm", add_and_norm<3>, "LayerNormalization"},
    {"DynamicQuant", quantise},
    {"AddRmsNormDynamicQuant", add_norm_and_quantise, "RMSNormalization"},
    {"ReduceSum ReduceSumD", write_reduction, "ReduceSum"},
    {"ReduceMean ReduceMeanD", write_reduction, "ReduceMean"},
    {"ReduceMax ReduceMaxD", write_reduction, "ReduceMax"},
    {"ReduceMin ReduceMinD", write_reduction, "ReduceMin"},
    {"Transpose TransposeD", write_transpose},
    {"Slice SliceD StridedSlice StridedSliceD", write_slice},
    {"Split SplitD SplitV SplitVD", write_split},
    {"Concat ConcatD ConcatV2 ConcatV2D", write_concat},
    {"Pack", write_stack},
    {"Tile TileD", write_tile},
    {"BroadcastTo BroadcastToD Expand", [](Graph& g, Op) { filled(g, g.input(0), g.result_shape()); }},
    {"Gather GatherV2 GatherV2D GatherV3", write_gather},
};

/// With the type as the table spells it.
std::optional<VendorOperator> find_in(std::span<const VendorOperator> table, std::string_view type) {
  for (const VendorOperator& row : table) {
    for (size_t at = 0, end = 0; at < row.types.size(); at = end + 1) {
      end = std::min(row.types.find(' ', at), row.types.size());
      const std::string_view name = row.types.substr(at, end - at);
      if (boost::iequals(name, type)) return VendorOperator{name, row.write, row.op.empty() ? name : row.op};
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_known_operator(std::string_view type) {
  return find_in(kInAnyFormat, type) || find_in(kInDenseFormats, type);
}

WrittenOperator write_operator(const ResultRecord& record) {
  const std::string type = record.detail("type");
  if (type.empty()) fail("the row gives no operator type; profile at level 1 or above");
  if (!is_known_operator(type)) fail("ptolab has no graph for this type");
  Graph graph(record);
  std::optional<VendorOperator> row = find_in(kInAnyFormat, type);
  if (!row) {
    row = find_in(kInDenseFormats, type);
    graph.require_dense_formats();
  }
  row.value().write(graph, row.value().op);
  return {graph.text(), graph.assumptions()};
}

}  // namespace ptolab::profiling
