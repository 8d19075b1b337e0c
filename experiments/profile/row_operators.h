// The vendor's operators that work along one axis, or a few. The second parameter is ONNX's operator.
#pragma once

#include "experiments/profile/operator_graph.h"

namespace ptolab::profiling {

using Graph = OperatorGraph;
using Op = std::string_view;

void softmax(Graph& g, Op op);
void masked_softmax(Graph& g, Op op);
void softmax_gradient(Graph& g, Op);
void log_softmax_gradient(Graph& g, Op);
void gated(Graph& g, Op);
void rotary(Graph& g, Op);
void quantise(Graph& g, Op);
void add_norm_and_quantise(Graph& g, Op op);
void rms_norm(Graph& g, Op);
void layer_norm(Graph& g, Op);
void layer_norm_with_shape(Graph& g, Op);
void add_rms_norm(Graph& g, Op);
void add_layer_norm(Graph& g, Op);
void running_sums(Graph& g, Op);
void gather_elements(Graph& g, Op);

}  // namespace ptolab::profiling
