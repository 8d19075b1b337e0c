// The vendor's operators whose attributes have to be read off their shapes.
#pragma once

#include "experiments/profile/operator_graph.h"

namespace ptolab::profiling {

void write_product(OperatorGraph& graph, std::string_view);
void write_quantised_product(OperatorGraph& graph, std::string_view);

/// `op` is ONNX's.
void write_reduction(OperatorGraph& graph, std::string_view op);
void write_transpose(OperatorGraph& graph, std::string_view);
void write_slice(OperatorGraph& graph, std::string_view);
void write_split(OperatorGraph& graph, std::string_view);
void write_concat(OperatorGraph& graph, std::string_view);
void write_stack(OperatorGraph& graph, std::string_view);
void write_tile(OperatorGraph& graph, std::string_view);
void write_gather(OperatorGraph& graph, std::string_view);

/// `length` places along the axis, from `start` on.
Flow slice_of(const Flow& x, int64_t axis, int64_t start, int64_t length);

}  // namespace ptolab::profiling
