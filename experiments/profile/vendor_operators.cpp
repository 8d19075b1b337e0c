#include "experiments/profile/vendor_operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "experiments/profile/row_operators.h"
#include "experiments/profile/shaped_operators.h"

namespace ptolab::profiling {
namespace {

using Element::F32, Element::I1;

Flow softplus(const Flow& x) { return call("Log", call("Exp", x) + 1); }

void unary(Graph& g, Op op) { g.give(call(op, g.input(0))); }
void binary(Graph& g, Op op) {
  if (g.has(2)) fail("it lists {} inputs, but takes 2", g.inputs());
  g.give(g.node(op, alike(g, 2)));
}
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

Flow clipped(const Flow& x, double most) {
  return x.graph->node("Clip", {x, x.graph->number(x.element, 0), x.graph->number(x.element, most)});
}

Flow hard_sigmoid(const Flow& x) { return clipped(x * (1.0 / 6) + 0.5, 1); }

void elu(Graph& g, Op) {
  const Flow x = g.wide(0), below = (call("Exp", x) + -1) * kAnyFactor;
  g.give(g.node("Where", {g.node("Greater", {x, g.number(F32, 0)}), x, below}));
}

void swish_gradient(Graph& g, Op) {
  const Flow gradient = g.wide(0), x = g.wide(1), open = call("Sigmoid", x);
  g.give(gradient * open * (x * (open * -1 + 1) + 1));
}

void squared_difference(Graph& g, Op) {
  const Flow difference = g.node("Sub", alike(g, 2));
  g.give(difference * difference);
}

void floor_division(Graph& g, Op) {
  const std::vector<Flow> x = alike(g, 2);
  g.give(is_float(x[0].element) ? call("Floor", x[0] / x[1]) : (x[0] - g.node("Mod", x)) / x[1]);
}

void scale_to_bytes(Graph& g, Op) {
  const Flow scaled = g.wide(0) * g.wide(1);
  g.give(call("Round", g.has(2) ? scaled + g.wide(2) : scaled), 0, Element::I8);
}

void gelu(Graph& g, Op) { g.give(call("Gelu", g.input(0), R"(approximate = "tanh")")); }

void exact_gelu(Graph& g, Op op) {
  g.assume("it is not the tanh approximation");
  unary(g, op);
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
    {"FloorMod", binary, "Mod"},
    {"FloorDiv", floor_division},
    {"SquaredDifference", squared_difference},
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
    {"Relu6", [](Graph& g, Op) { g.give(clipped(g.input(0), 6)); }},
    {"HardSigmoid", [](Graph& g, Op) { g.give(hard_sigmoid(g.wide(0))); }},
    {"HardSwish", [](Graph& g, Op) { g.give(g.wide(0) * hard_sigmoid(g.wide(0))); }},
    {"Elu", elu},
    {"SwishGrad SiluGrad", swish_gradient},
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
    {"RmsNorm", rms_norm},
    {"LayerNorm LayerNormV3", layer_norm},
    {"LayerNormV4", layer_norm_with_shape},
    {"AddRmsNorm InplaceAddRmsNorm", add_rms_norm},
    {"AddLayerNorm InplaceAddLayerNorm", add_layer_norm},
    {"AscendQuantV2", scale_to_bytes},
    {"DynamicQuant", quantise},
    {"AddRmsNormDynamicQuant", add_norm_and_quantise, "RMSNormalization"},
    {"ReduceSum ReduceSumD", write_reduction, "ReduceSum"},
    {"ReduceMean ReduceMeanD", write_reduction, "ReduceMean"},
    {"ReduceMax ReduceMaxD", write_reduction, "ReduceMax"},
    {"ReduceMin ReduceMinD", write_reduction, "ReduceMin"},
    {"Cumsum CumsumD", running_sums},
    {"GatherElements GatherElementsV2", gather_elements},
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
